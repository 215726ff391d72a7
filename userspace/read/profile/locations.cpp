#include "read/profile/locations.h"

#include <algorithm>

#include "core/base/strings.h"
#include "core/base/text.h"
#include "read/profile/clones.h"
#include "read/profile/namesakes.h"

namespace skewless::profile {
namespace {

using recording::ModuleKind;

std::string library_name(const recording::Module& module) {
  switch (module.kind) {
    case ModuleKind::jit: return "[jit]";
    case ModuleKind::unmapped: return "[unknown]";
    case ModuleKind::vdso: return "[vdso]";
    default: break;
  }
  std::string name = printable(base_name(module.path));
  if (!name.empty()) return name;
  return module.kind == ModuleKind::kernel ? "[kernel]" : "[unknown]";
}

std::string function_name(const recording::SourceFrame& frame) {
  return frame.function.empty() ? "[anonymous]" : printable(frame.function);
}

// A Go function's name has dots of its own: "main.cold" is no piece of "main".
std::string native_function_name(const recording::SourceFrame& frame) {
  return frame.file.ends_with(".go") ? function_name(frame) : without_clone_suffix(function_name(frame));
}

CodeKind kind_of_code(recording::Language language) {
  if (language == recording::Language::other) return CodeKind::native;
  const bool web = language == recording::Language::javascript || language == recording::Language::webassembly;
  return web ? CodeKind::javascript : CodeKind::script;
}

std::uint32_t jit_line(const recording::JitCode& code, Address address) {
  const recording::JitLine* best = nullptr;
  for (const recording::JitLine& line : code.lines)
    if (line.offset <= address - code.start && (best == nullptr || line.offset >= best->offset)) best = &line;
  return best != nullptr ? best->line : code.function.line;
}

}  // namespace

Locations::Locations(const Catalog& catalog, Profile& profile) : profile_(profile) {
  std::size_t frames = 0;
  for (const auto& [id, module] : catalog.modules) frames += module.frames.size();
  profile.locations.reserve(frames + frames / 8);  // and labels
  profile.functions.reserve(frames / 2);
  for (const auto& [id, module] : catalog.modules)
    if (!module.frames.empty()) add_module(module);
  place_namesakes(profile.functions, profile.files);
}

LocationId Locations::label(const std::string& name, CodeKind kind) {
  const auto [found, is_new] = labels_.try_emplace(name);
  if (is_new) found->second = add({.lines = {{function_of({.name = name, .kind = kind})}}});
  return found->second;
}

LocationHistory Locations::history_of(const recording::Frame& frame) const {
  const Histories& module = histories_.at(frame.module);
  const std::uint32_t index = module.frame_at.at(frame.offset);
  return LocationHistory(module.entries).subspan(module.starts[index], module.starts[index + 1] - module.starts[index]);
}

void Locations::add_module(const CatalogModule& module) {
  const LibraryId library = library_of(module.record);
  const std::vector<std::vector<TimedLocation>> generated = jit_histories(module, library);
  Histories& histories = histories_[module.record.id];
  histories.frame_at.reserve(module.frames.size());
  histories.starts.reserve(module.frames.size() + 1);
  histories.entries.reserve(module.frames.size());
  KnownFunctions known;
  recording::NameRuns::Id last_name = CatalogFrame::kNoName;
  LocationId last = 0;
  for (const CatalogFrame& frame : module.frames) {
    const std::uint32_t index = next_id(histories.starts);
    histories.frame_at.emplace(frame.offset, index);
    histories.starts.push_back(next_id(histories.entries));
    if (module.record.kind == ModuleKind::script) {
      histories.entries.push_back({.location = script_location(module, library, frame)});
    } else if (!generated.empty() && !generated[index].empty()) {
      histories.entries.insert(histories.entries.end(), generated[index].begin(), generated[index].end());
    } else {
      const recording::NameRuns::Entry& name = module.names.entries()[frame.name];
      std::vector<SourceLine> lines = std::exchange(last_name, frame.name) == frame.name
                                          ? profile_.locations[last].lines
                                          : lines_of(name, library, known);
      last = add({library, frame.offset, name.status, std::move(lines)});
      histories.entries.push_back({.location = last});
    }
  }
  histories.starts.push_back(next_id(histories.entries));
}

std::vector<SourceLine> Locations::lines_of(const recording::NameRuns::Entry& name, LibraryId library,
                                            KnownFunctions& known) {
  const Library& owner = profile_.libraries[library];
  const CodeKind kind = owner.kind == ModuleKind::kernel ? CodeKind::kernel : CodeKind::native;
  std::vector<SourceLine> lines;
  lines.reserve(name.functions.size());
  for (const recording::SourceFrame& frame : name.functions) {
    const FileId file = file_of(frame.file);
    const FileId home = frame.declared_file.empty() ? file : file_of(frame.declared_file);
    const auto [found, is_new] = known.try_emplace(frame.function);
    const auto is_another = [&](const Function& last) {
      return last.local_line != frame.declared_line || (last.file != home && (last.has_place() || last.file == 0));
    };
    if (is_new || is_another(profile_.functions[found->second]))
      found.value() = function_of({native_function_name(frame), owner.name, kind, home, 0, frame.declared_line});
    Function& function = profile_.functions[found->second];
    if (function.start_line == 0) function.start_line = frame.start_line;
    if (function.linkage_name.empty() && !frame.linkage_name.empty())
      function.linkage_name = without_clone_suffix(printable(frame.linkage_name));
    lines.push_back({found->second, file, frame.line});
  }
  return lines;
}

std::vector<std::vector<TimedLocation>> Locations::jit_histories(const CatalogModule& module, LibraryId library) {
  if (module.code.empty()) return {};
  std::vector<const recording::JitCode*> by_time;
  by_time.reserve(module.code.size());
  for (const recording::JitCode& code : module.code) by_time.push_back(&code);
  std::ranges::stable_sort(by_time, {}, &recording::JitCode::time);

  std::vector<std::vector<TimedLocation>> histories(module.frames.size());
  for (const recording::JitCode* code : by_time) {
    for (auto frame = std::ranges::lower_bound(module.frames, code->start, {}, &CatalogFrame::offset);
         frame != module.frames.end() && frame->offset - code->start < code->size; ++frame) {
      const FileId file = file_of(code->function.file);
      const FunctionId function = function_of({function_name(code->function), profile_.libraries[library].name,
                                               kind_of_code(code->language), file, code->function.line});
      profile_.functions[function].language = code->language;
      const LocationId location = add(
          {.library = library, .offset = frame->offset, .lines = {{function, file, jit_line(*code, frame->offset)}}});
      std::vector<TimedLocation>& history = histories[static_cast<std::size_t>(frame - module.frames.begin())];
      if (!history.empty() && history.back().since == code->time) history.pop_back();
      history.push_back({code->time, location});
    }
  }
  return histories;
}

LocationId Locations::script_location(const CatalogModule& module, LibraryId library, const CatalogFrame& frame) {
  static const recording::ScriptCode undefined{.function = {"[unknown]"}};
  const auto position = recording::ScriptPosition::at(frame.offset);
  const auto found = module.scripts.find(position.code);
  const recording::ScriptCode& code = found != module.scripts.end() ? found->second : undefined;
  const recording::NameRuns::Entry* name =
      frame.name != CatalogFrame::kNoName ? &module.names.entries()[frame.name] : nullptr;
  const bool is_mapped = name != nullptr && name->status == recording::SymbolStatus::named;
  const recording::SourceFrame place =
      is_mapped ? name->functions.front()
                : recording::SourceFrame{code.function.function, code.function.file, position.line, code.function.line};
  const FileId file = file_of(place.file);
  const FunctionId function = function_of({.name = function_name(place),
                                           .library = profile_.libraries[library].name,
                                           .kind = kind_of_code(code.language),
                                           .file = place.declared_file.empty() ? file : file_of(place.declared_file),
                                           .line = place.declared_line,
                                           .column = is_mapped ? place.discriminator : code.first_column});
  profile_.functions[function].language = code.language;
  return add({.library = library, .offset = frame.offset, .lines = {{function, file, place.line}}});
}

LibraryId Locations::library_of(const recording::Module& module) {
  Library library{module.kind, printable(module.path), library_name(module), to_hex(module.build_id)};
  if (library.path.empty() || module.kind == ModuleKind::jit) library.path = library.name;
  // A script's source is read with the rights of its module's user.
  const std::string identity = module.kind == ModuleKind::script ? std::to_string(module.uid) : library.build_id;
  const auto [found, is_new] = libraries_.try_emplace(library.path + '\n' + identity, next_id(profile_.libraries));
  if (is_new) {
    profile_.libraries.push_back(std::move(library));
    profile_.source.modules.push_back(module);
  }
  return found->second;
}

FileId Locations::file_of(const std::string& path) {
  const auto [found, is_new] = files_.try_emplace(path, next_id(profile_.files));
  if (is_new) profile_.files.push_back(printable(path));
  return found->second;
}

FunctionId Locations::function_of(Function function) {
  const auto [found, is_new] =
      functions_.try_emplace(identity_of(function, profile_.files), next_id(profile_.functions));
  if (is_new) {
    profile_.functions.push_back(std::move(function));
  } else if (FileId& file = profile_.functions[found->second].file; file == 0) {
    file = function.file;
  }
  return found->second;
}

LocationId Locations::add(Location location) {
  profile_.locations.push_back(std::move(location));
  return next_id(profile_.locations) - 1;
}

}  // namespace skewless::profile
