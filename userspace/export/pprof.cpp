#include "export/pprof.h"

#include <algorithm>
#include <protozero/pbf_writer.hpp>
#include <unordered_map>

#include "profile/account_text.h"

namespace skewless::exporting {
namespace proto {
namespace {

using Message = protozero::pbf_writer;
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
  kComment = 13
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
enum : Tag { kFunctionId = 1, kFunctionName = 2, kFunctionFile = 4, kFunctionStartLine = 5 };

// Ids in the file are ours plus 1, because 0 means none there.
class PprofWriter {
 public:
  PprofWriter(const profile::Profile& profile, const Options& options, const Sink& sink)
      : profile_(profile), options_(options), sink_(sink), used_(profile.locations.size()) {}

  void write() {
    text("");
    header();
    for (const profile::Tally& tally : profile_.tallies) sample(tally);
    for (profile::LocationId id = 0; id < used_.size(); ++id)
      if (used_[id]) location(id);
    mappings();
    for (const auto& [key, id] : functions_) function(id, profile_.functions[key.first], key.second);
    for (const std::string* entry : strings_) Message(buffer_).add_string(kStringTable, *entry);
    sink_(buffer_);
  }

 private:
  // What is known of a library from the locations in it.
  struct Extent {
    std::uint64_t lowest = ~std::uint64_t{0};
    std::uint64_t highest = 0;
    bool has_lines = false;
  };

  void add(Tag tag, const std::function<void(Message&)>& fill) {
    {
      Message top(buffer_);
      Message message(top, tag);
      fill(message);
    }
    if (buffer_.size() > 64 * kKiB) sink_(std::exchange(buffer_, {}));
  }

  std::int64_t text(const std::string& value) {
    const auto [found, is_new] = string_ids_.try_emplace(value, profile::next_id(strings_));
    if (is_new) strings_.push_back(&found->first);
    return found->second;
  }

  void header() {
    const recording::Capture& capture = profile_.account.capture;
    const auto value_type = [&](Tag tag, const char* type, const char* unit) {
      add(tag, [&](Message& message) {
        message.add_int64(kValueType, text(type));
        message.add_int64(kValueUnit, text(unit));
      });
    };
    value_type(kSampleType, "samples", "count");
    value_type(kSampleType, "cpu", "nanoseconds");
    if (capture.off_cpu) value_type(kSampleType, "wall", "nanoseconds");
    value_type(kPeriodType, "cpu", "nanoseconds");
    Message top(buffer_);
    top.add_int64(kPeriod, profile_.period());
    top.add_int64(kTimeNanos, capture.start_unix + (profile_.start - capture.start));
    top.add_int64(kDurationNanos, profile_.end - profile_.start);
    for (const profile::AccountLine& line : profile::describe(profile_.account))
      top.add_int64(kComment, text(line.topic + ": " + line.text));
  }

  void sample(const profile::Tally& tally) {
    std::vector<std::uint64_t> leaf_first;
    for (profile::StackId id = tally.stack; id != 0; id = profile_.stacks[id].caller) {
      used_[profile_.stacks[id].location] = true;
      leaf_first.push_back(profile_.stacks[id].location + std::uint64_t{1});
    }
    const std::uint64_t time = tally.periods * static_cast<std::uint64_t>(profile_.period());
    const std::uint64_t cost = options_.compensate ? std::min(tally.cost_ns, time) : 0;
    std::vector<std::uint64_t> values{tally.periods, tally.waiting ? 0 : time - cost};
    if (profile_.account.capture.off_cpu) values.push_back(time);

    const profile::Thread& thread = profile_.threads[tally.thread];
    const profile::Process& process = profile_.processes[thread.process];
    add(kSample, [&](Message& message) {
      const auto label = [&](const std::string& key, Tag kind, std::int64_t value) {
        Message entry(message, kSampleLabel);
        entry.add_int64(kLabelKey, text(key));
        entry.add_int64(kind, value);
      };
      message.add_packed_uint64(kSampleLocation, leaf_first.begin(), leaf_first.end());
      message.add_packed_uint64(kSampleValue, values.begin(), values.end());
      label("thread", kLabelText, text(thread.name));
      label("process", kLabelText, text(process.name));
      label("tid", kLabelNumber, thread.tid);
      label("pid", kLabelNumber, process.pid);
      for (const recording::Label& own : profile_.account.capture.labels) label(own.key, kLabelText, text(own.value));
    });
  }

  void location(profile::LocationId id) {
    const profile::Location& location = profile_.locations[id];
    add(kLocation, [&](Message& message) {
      message.add_uint64(kLocationId, id + std::uint64_t{1});
      if (location.library != profile::kNoLibrary) {
        message.add_uint64(kLocationMapping, location.library + std::uint64_t{1});
        message.add_uint64(kLocationAddress, location.offset);
        Extent& extent = extents_[location.library];
        extent = {std::min(extent.lowest, location.offset), std::max(extent.highest, location.offset),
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
  void mappings() {
    std::vector<std::pair<profile::LibraryId, Extent>> order(extents_.begin(), extents_.end());
    std::stable_partition(order.begin(), order.end(), [&](const auto& entry) {
      const profile::Library& library = profile_.libraries[entry.first];
      return library.kind == recording::ModuleKind::file && library.name.find(".so") == std::string::npos;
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

  void function(std::uint64_t id, const profile::Function& function, profile::FileId file) {
    add(kFunction, [&](Message& message) {
      message.add_uint64(kFunctionId, id);
      message.add_int64(kFunctionName, text(function.name));
      message.add_int64(kFunctionFile, text(profile_.files[file]));
      message.add_int64(kFunctionStartLine, function.line);
    });
  }

  const profile::Profile& profile_;
  const Options& options_;
  const Sink& sink_;
  std::string buffer_;
  std::vector<bool> used_;  // by LocationId
  std::map<profile::LibraryId, Extent> extents_;
  std::map<std::pair<profile::FunctionId, profile::FileId>, std::uint64_t> functions_;
  std::unordered_map<std::string, std::uint32_t> string_ids_;
  std::vector<const std::string*> strings_;
};

}  // namespace
}  // namespace proto

void write_pprof(const profile::Profile& profile, const Options& options, const Sink& sink) {
  gzip(sink, [&](const Sink& compressed) { proto::PprofWriter(profile, options, compressed).write(); });
}

std::string pprof(const profile::Profile& profile) {
  std::string bytes;
  write_pprof(profile, {}, [&](std::string_view more) { bytes += more; });
  return bytes;
}

}  // namespace skewless::exporting
