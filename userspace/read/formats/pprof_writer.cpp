#include "read/formats/pprof_writer.h"

#include <algorithm>

#include "core/base/strings.h"
#include "read/formats/sample_rows.h"

namespace skewless::formats {
namespace {

using Tag = protozero::pbf_tag_type;

// Field numbers of profile.proto, each named for its message and field.
enum : Tag {
  kSampleType = 1,
  kSample = 2,
  kMapping = 3,
  kLocation = 4,
  kFunction = 5,
  kStringTable = 6,
  kTimeNanos = 9,
  kDurationNanos = 10,
  kPeriodType = 11,
  kPeriod = 12,
  kComment = 13,
  kDefaultSampleType = 14
};
enum : Tag { kValueType = 1, kValueUnit = 2 };
enum : Tag { kSampleLocation = 1, kSampleValue = 2, kSampleLabel = 3 };
enum : Tag { kLabelKey = 1, kLabelText = 2, kLabelNumber = 3 };
enum : Tag {
  kMappingId = 1,
  kMappingStart,
  kMappingLimit,
  kMappingOffset,
  kMappingFile,
  kMappingBuildId,
  kMappingHasFunctions,
  kMappingHasFiles,
  kMappingHasLines,
  kMappingHasInlines
};
enum : Tag { kLocationId = 1, kLocationMapping = 2, kLocationAddress = 3, kLocationLine = 4 };
enum : Tag { kLineFunction = 1, kLineNumber = 2 };
enum : Tag { kFunctionId = 1, kFunctionName = 2, kFunctionSystemName = 3, kFunctionFile = 4, kFunctionStartLine = 5 };

// pprof cuts the brackets out of a name that looks like C++ and equals its system name, so such a name goes without.
std::string system_name(const profile::Function& function) {
  if (!function.linkage_name.empty()) return function.linkage_name;
  return function.is_script() || function.name.find_first_of("<>[]:") != std::string::npos ? "" : function.name;
}

}  // namespace

PprofWriter::PprofWriter(const profile::Profile& profile, std::span<const std::string> names, Sink sink)
    : profile_(profile), names_(names), sink_(std::move(sink)), used_(profile.locations.size()) {
  text("");
}

void PprofWriter::add(Tag tag, const std::function<void(Message&)>& fill) {
  {
    Message top(buffer_);
    Message message(top, tag);
    fill(message);
  }
  if (buffer_.size() > 64 * kKiB) sink_(std::exchange(buffer_, {}));
}

std::int64_t PprofWriter::text(const std::string& value) {
  const auto [found, is_new] = string_ids_.try_emplace(value, profile::next_id(strings_));
  if (is_new) strings_.push_back(&found->first);
  return found->second;
}

void PprofWriter::set_types(const std::vector<ValueType>& of_samples, const ValueType& of_period) {
  const auto add_type = [&](Tag tag, const ValueType& value) {
    add(tag, [&](Message& message) {
      message.add_int64(kValueType, text(value.type));
      message.add_int64(kValueUnit, text(value.unit));
    });
  };
  for (const ValueType& value : of_samples) add_type(kSampleType, value);
  add_type(kPeriodType, of_period);
  Message(buffer_).add_int64(kPeriod, weight_of_period(profile_));
}

void PprofWriter::set_default_type(const std::string& type) {
  Message(buffer_).add_int64(kDefaultSampleType, text(type));
}

void PprofWriter::set_time(Nanos start_unix, Nanos duration) {
  Message top(buffer_);
  top.add_int64(kTimeNanos, start_unix);
  top.add_int64(kDurationNanos, duration);
}

void PprofWriter::add_comment(const std::string& comment) { Message(buffer_).add_int64(kComment, text(comment)); }

// Ids in the file are ours plus 1, because 0 means none there.
std::vector<std::uint64_t> PprofWriter::locations_of(profile::StackId stack) {
  std::vector<std::uint64_t> ids;
  ids.reserve(100);
  for (; stack != 0; stack = profile_.stacks[stack].caller) {
    used_[profile_.stacks[stack].location] = true;
    ids.push_back(profile_.stacks[stack].location + std::uint64_t{1});
  }
  return ids;
}

std::uint64_t PprofWriter::location_called(const std::string& name) {
  return named_locations_.try_emplace(name, used_.size() + named_locations_.size() + 1).first->second;
}

void PprofWriter::add_sample(const std::vector<std::uint64_t>& locations, const std::vector<std::uint64_t>& values,
                             const std::vector<Label>& labels) {
  add(kSample, [&](Message& message) {
    message.add_packed_uint64(kSampleLocation, locations.begin(), locations.end());
    message.add_packed_uint64(kSampleValue, values.begin(), values.end());
    for (const Label& label : labels) {
      Message entry(message, kSampleLabel);
      entry.add_int64(kLabelKey, text(label.key));
      entry.add_int64(label.text.empty() ? kLabelNumber : kLabelText,
                      label.text.empty() ? label.number : text(label.text));
    }
  });
}

void PprofWriter::finish() {
  for (profile::LocationId id = 0; id < used_.size(); ++id)
    if (used_[id]) location(id);
  mappings();
  for (const auto& [key, id] : functions_) function(id, names_[key.first], key.second, profile_.functions[key.first]);
  std::uint64_t function_id = functions_.size();
  for (const auto& named : named_locations_) {
    function(++function_id, named.first, 0, {});
    add(kLocation, [&](Message& message) {
      message.add_uint64(kLocationId, named.second);
      Message(message, kLocationLine).add_uint64(kLineFunction, function_id);
    });
  }
  for (const std::string* entry : strings_) Message(buffer_).add_string(kStringTable, *entry);
  sink_(buffer_);
}

void PprofWriter::location(profile::LocationId id) {
  const profile::Location& location = profile_.locations[id];
  add(kLocation, [&](Message& message) {
    message.add_uint64(kLocationId, id + std::uint64_t{1});
    if (location.library != profile::kNoLibrary) {
      message.add_uint64(kLocationMapping, location.library + std::uint64_t{1});
      // An address in the kernel would give away where it was loaded.
      const bool is_secret = profile_.libraries[location.library].kind == recording::ModuleKind::kernel;
      const std::uint64_t address = is_secret ? 0 : location.offset;
      message.add_uint64(kLocationAddress, address);
      Extent& extent = extents_[location.library];
      extent = {std::min(extent.lowest, address), std::max(extent.highest, address),
                extent.has_lines || location.lines.back().line != 0};
    }
    for (auto line = location.lines.rbegin(); line != location.lines.rend(); ++line) {
      Message entry(message, kLocationLine);
      entry.add_uint64(kLineFunction,
                       functions_.try_emplace({line->function, line->file}, functions_.size() + 1).first->second);
      entry.add_int64(kLineNumber, line->line);
    }
  });
}

// A file's addresses are its offsets, as if it were mapped at 0. pprof takes the first mapping for the program.
void PprofWriter::mappings() {
  std::vector<std::pair<profile::LibraryId, Extent>> order(extents_.begin(), extents_.end());
  std::stable_partition(order.begin(), order.end(), [&](const auto& entry) {
    const profile::Library& library = profile_.libraries[entry.first];
    return library.kind == recording::ModuleKind::file && !contains(library.name, ".so");
  });
  for (const auto& entry : order) {
    const profile::Library& library = profile_.libraries[entry.first];
    const Extent& extent = entry.second;
    const bool in_file = library.kind == recording::ModuleKind::file || library.kind == recording::ModuleKind::vdso;
    add(kMapping, [&](Message& message) {
      message.add_uint64(kMappingId, entry.first + std::uint64_t{1});
      message.add_uint64(kMappingStart, in_file ? 0 : extent.lowest);
      message.add_uint64(kMappingLimit, extent.highest + 1);
      message.add_int64(kMappingFile, text(library.path));
      message.add_int64(kMappingBuildId, text(library.build_id));
      message.add_bool(kMappingHasFunctions, true);
      for (const Tag tag : {kMappingHasFiles, kMappingHasLines, kMappingHasInlines})
        message.add_bool(tag, extent.has_lines);
    });
  }
}

void PprofWriter::function(std::uint64_t id, const std::string& name, profile::FileId file,
                           const profile::Function& own) {
  add(kFunction, [&](Message& message) {
    message.add_uint64(kFunctionId, id);
    message.add_int64(kFunctionName, text(name));
    message.add_int64(kFunctionSystemName, text(system_name(own)));
    message.add_int64(kFunctionFile, text(profile_.files[file]));
    message.add_int64(kFunctionStartLine, own.is_script() ? own.line : own.start_line);
  });
}

std::vector<PprofWriter::Label> cgroup_labels(const Cgroup& cgroup, const std::vector<recording::Label>& own) {
  std::vector<PprofWriter::Label> labels{{"container", cgroup.container_name()}, {"unit", cgroup.unit},
                                         {"namespace", cgroup.pod_namespace},    {"pod", cgroup.pod},
                                         {"container_id", cgroup.container_id},  {"cgroup", cgroup.path}};
  std::erase_if(labels, [&](const PprofWriter::Label& label) {
    return label.text.empty() || std::ranges::count(own, label.key, &recording::Label::key) != 0;
  });
  return labels;
}

}  // namespace skewless::formats
