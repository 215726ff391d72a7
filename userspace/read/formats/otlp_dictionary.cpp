#include "read/formats/otlp_dictionary.h"

#include "read/profile/namesakes.h"

namespace skewless::formats::otlp {
namespace {

// Field numbers of profiles.proto and common.proto, each named for its message and field.
enum : protozero::pbf_tag_type { kAnyText = 1, kAnyNumber = 3 };
enum : protozero::pbf_tag_type { kAttributeKey = 1, kAttributeValue = 2 };
enum : protozero::pbf_tag_type { kMappingLimit = 2, kMappingFile = 4, kMappingAttributes = 5 };
enum : protozero::pbf_tag_type { kLocationMapping = 1, kLocationAddress, kLocationLines, kLocationAttributes };
enum : protozero::pbf_tag_type { kLineFunction = 1, kLineNumber = 2 };
enum : protozero::pbf_tag_type { kFunctionName = 1, kFunctionSystemName, kFunctionFile, kFunctionStartLine };
enum : protozero::pbf_tag_type { kStackLocations = 1 };

// As the semantic conventions spell profile.frame.type.
std::string_view frame_type(const profile::Function& function, std::string_view file) {
  using enum recording::Language;
  switch (function.language) {
    case javascript:
    case webassembly: return "v8js";
    case python: return "cpython";
    case java: return "jvm";
    case dotnet: return "dotnet";
    case ruby: return "ruby";
    case php: return "php";
    case erlang: return "beam";
    case other: break;
  }
  if (function.kind == profile::CodeKind::kernel) return "kernel";
  if (file.ends_with(".go")) return "go";
  return file.ends_with(".rs") ? "rust" : "native";
}

bool has_file(const profile::Library& library) {
  return library.kind == recording::ModuleKind::file || library.kind == recording::ModuleKind::vdso;
}

}  // namespace

std::string encoded(const std::function<void(Message&)>& fill) {
  std::string bytes;
  Message message(bytes);
  fill(message);
  return bytes;
}

std::string any_value(std::string_view text) {
  return encoded([&](Message& any) { any.add_string(kAnyText, text.data(), text.size()); });
}

std::string any_value(std::int64_t number) {
  return encoded([&](Message& any) { any.add_int64(kAnyNumber, number); });
}

// Each table begins with an empty entry, since an index of 0 means none.
Dictionary::Dictionary() {
  for (auto& table : tables_) table.emplace("", 0);
}

Index Dictionary::add(Table table, std::string entry) {
  constexpr std::size_t kTagAndLength = 4;
  const auto [found, is_new] = tables_[table].try_emplace(std::move(entry), static_cast<Index>(tables_[table].size()));
  if (is_new) bytes_ += kTagAndLength + found->first.size();
  return found->second;
}

Index Dictionary::attribute(const char* key, const std::string& value) {
  return add(kAttributes, encoded([&](Message& attribute) {
               attribute.add_int32(kAttributeKey, text(key));
               attribute.add_message(kAttributeValue, value);
             }));
}

// A file's addresses are its offsets, as if it were mapped at 0.
Index Dictionary::mapping(const profile::Profile& profile, profile::LibraryId id) {
  const profile::Library& library = profile.libraries[id];
  return add(kMappings, encoded([&](Message& mapping) {
               const recording::Module& module = profile.source.modules.at(id);
               if (has_file(library))
                 mapping.add_uint64(kMappingLimit, std::max<std::uint64_t>(module.size, module.image.size()));
               mapping.add_int32(kMappingFile, text(library.path));
               if (library.build_id.empty()) return;
               const std::array build_id{attribute("process.executable.build_id.gnu", any_value(library.build_id))};
               mapping.add_packed_int32(kMappingAttributes, build_id.begin(), build_id.end());
             }));
}

Index Dictionary::location(const profile::Profile& profile, const profile::Location& location) {
  const auto function_of = [&](const profile::SourceLine& line) {
    const profile::Function& function = profile.functions[line.function];
    return add(kFunctions, encoded([&](Message& entry) {
                 entry.add_int32(kFunctionName, text(names_[line.function]));
                 entry.add_int32(kFunctionSystemName, text(function.linkage_name));
                 entry.add_int32(kFunctionFile, text(profile.files[line.file]));
                 entry.add_int64(kFunctionStartLine, function.is_script() ? function.line : function.start_line);
               }));
  };
  return add(
      kLocations, encoded([&](Message& entry) {
        for (auto line = location.lines.rbegin(); line != location.lines.rend(); ++line) {
          Message inner(entry, kLocationLines);
          inner.add_int32(kLineFunction, function_of(*line));
          inner.add_int64(kLineNumber, line->line);
        }
        if (location.library == profile::kNoLibrary) return;
        entry.add_int32(kLocationMapping, mapping(profile, location.library));
        // An address in the kernel would give away where it was loaded.
        if (has_file(profile.libraries[location.library])) entry.add_uint64(kLocationAddress, location.offset);
        const profile::SourceLine& real = location.lines.front();
        const std::array type{attribute(
            "profile.frame.type", any_value(frame_type(profile.functions[real.function], profile.files[real.file])))};
        entry.add_packed_int32(kLocationAttributes, type.begin(), type.end());
      }));
}

Index Dictionary::stack(const profile::Profile& profile, profile::StackId stack) {
  if (stacks_.empty()) {
    stacks_.resize(profile.stacks.size());
    locations_.resize(profile.locations.size());
    names_ = profile::lasting_names(profile);
  }
  if (stacks_[stack] != 0) return stacks_[stack];
  std::vector<Index> leaf_first;
  for (profile::StackId rest = stack; rest != 0; rest = profile.stacks[rest].caller) {
    const profile::LocationId id = profile.stacks[rest].location;
    if (locations_[id] == 0) locations_[id] = location(profile, profile.locations[id]);
    leaf_first.push_back(locations_[id]);
  }
  return stacks_[stack] = add(kStacks, encoded([&](Message& entry) {
                                entry.add_packed_int32(kStackLocations, leaf_first.begin(), leaf_first.end());
                              }));
}

void Dictionary::forget_profile() {
  stacks_.clear();
  locations_.clear();
}

std::string Dictionary::encode() const {
  return encoded([&](Message& dictionary) {
    for (protozero::pbf_tag_type table = 0; table < kTables; ++table) {
      std::vector<const std::string*> entries(tables_[table].size());
      for (const auto& [entry, index] : tables_[table]) entries[static_cast<std::size_t>(index)] = &entry;
      for (const std::string* entry : entries) dictionary.add_bytes(table + 1, *entry);
    }
  });
}

}  // namespace skewless::formats::otlp
