#include "core/recording/reader.h"

#include <array>
#include <cstring>
#include <utility>

#include "core/base/files.h"
#include "core/recording/chunks.h"
#include "core/recording/encoding.h"
#include "core/recording/references.h"
#include "core/recording/script_urls.h"
#include "core/recording/writer.h"

namespace skewless::recording {
namespace {

constexpr std::uint64_t kLargestCostUnits = 60 * kSecond / kCostUnit;

template <std::size_t kIndex = 0>
bool take_record(std::string_view& in, std::uint64_t kind, Record& record, UnknownValue& unknown) {
  if constexpr (kIndex == std::variant_size_v<Record>) {
    take_bytes(in);
    return false;
  } else {
    using T = std::variant_alternative_t<kIndex, Record>;
    if constexpr (requires(T value) { value.fields(); }) {
      if (kind == T::kKind) {
        take(in, record.emplace<T>(), unknown);
        return true;
      }
    }
    return take_record<kIndex + 1>(in, kind, record, unknown);
  }
}

template <std::size_t kCount>
std::array<std::string_view, kCount> take_columns(std::string_view in, std::size_t required = kCount) {
  std::array<std::string_view, kCount> columns;
  for (std::size_t i = 0; i < kCount && (i < required || !in.empty()); ++i) columns[i] = take_bytes(in);
  return columns;
}

class ChunkReader {
 public:
  ChunkReader(const Visitor& visitor, Parts parts) : visitor_(visitor), parts_(parts), references_(parts) {}
  bool has_capture() const { return references_.has_capture(); }
  // Whether only names, and the modules that they are of, have come since the End.
  bool has_ended() const { return has_ended_; }
  std::uint64_t records_with_unknown_values() const { return records_with_unknown_values_; }

  void read(Chunks& chunk) {
    if (chunk.kind() == ChunkKind::records) read_records(chunk.plain());
    if (parts_ != Parts::all) return;
    if (chunk.kind() == ChunkKind::stacks) read_stacks(chunk.plain());
    if (chunk.kind() == ChunkKind::samples) read_samples(chunk.plain());
  }

 private:
  bool is_usable(UnknownValue unknown) {
    if (unknown != UnknownValue::none) ++records_with_unknown_values_;
    return unknown != UnknownValue::unusable;
  }

  void read_records(std::string_view in) {
    Record record;
    while (!in.empty()) {
      UnknownValue unknown{};
      if (!take_record(in, take_number(in), record, unknown) || !is_usable(unknown)) continue;
      std::visit([this](const auto& each) { references_.admit(each); }, record);
      if (!std::holds_alternative<Name>(record) && !std::holds_alternative<Module>(record))
        has_ended_ = std::holds_alternative<End>(record);
      // Earlier versions stored URLs whole.
      if (auto* code = std::get_if<ScriptCode>(&record))
        code->function = without_url_secrets(std::move(code->function));
      if (auto* code = std::get_if<JitCode>(&record)) code->function = without_url_secrets(std::move(code->function));
      visitor_.record(record);
    }
  }

  void read_stacks(std::string_view in) {
    std::array<StackNode, 1024> nodes;
    for (auto columns = take_columns<kStackColumns>(in); !columns.front().empty();) {
      std::size_t count = 0;
      for (; count < nodes.size() && !columns.front().empty(); ++count) {
        const auto distance = static_cast<StackId>(take_number(columns[kCallerDistance], references_.stack_count()));
        const auto frame = static_cast<FrameId>(take_number(columns[kFrame], UINT32_MAX));
        const StackNode node{distance == 0 ? 0 : references_.stack_count() + 1 - distance,
                             frame == 0 ? references_.next_frame() : frame};
        references_.admit(node);
        nodes[count] = node;
      }
      visitor_.stack_nodes({nodes.data(), count});
    }
  }

  void read_samples(std::string_view in) {
    std::vector<std::int64_t> last_time_us;
    for (auto columns = take_columns<kSampleColumns>(in, kRequiredSampleColumns); !columns.front().empty();) {
      UnknownValue unknown{};
      Sample sample;
      sample.cpu = static_cast<std::uint32_t>(take_number(columns[kCpu], kMostCpus - 1));
      if (sample.cpu >= last_time_us.size()) last_time_us.resize(sample.cpu + 1);
      std::int64_t step_us = 0;
      take(columns[kTimeStep], step_us, unknown);
      const std::int64_t time_us = last_time_us[sample.cpu] += step_us;
      require(static_cast<std::uint64_t>(time_us) <= kLargestSigned / kMicrosecond, "a time is out of range");
      sample.time = time_us * kMicrosecond;
      take(columns[kThread], sample.thread, unknown);
      take(columns[kStack], sample.stack, unknown);
      take(columns[kPeriods], sample.periods, unknown);
      const std::uint64_t flags = take_number(columns[kFlags]);
      sample.unwound_in_kernel = (flags & kInKernelFlag) != 0;
      sample.follows_previous = (flags & kFollowsFlag) != 0;
      sample.state = static_cast<ThreadState>(flags >> kStateShift & kStateMask);
      if (sample.state > ThreadState::preempted) unknown = UnknownValue::unusable;
      sample.end = to_enum<StackEnd>(flags >> kEndShift, unknown);
      sample.walk_cost = static_cast<Nanos>(take_number(columns[kWalkCost], kLargestCostUnits)) * kCostUnit;
      sample.ring_cost = static_cast<Nanos>(take_number(columns[kRingCost], kLargestCostUnits)) * kCostUnit;
      if (!columns[kEvent].empty()) take(columns[kEvent], sample.event, unknown);
      if (!columns[kBlock].empty()) take(columns[kBlock], sample.block, unknown);
      if (!columns[kBytes].empty()) take(columns[kBytes], sample.bytes, unknown);
      if (!is_usable(unknown)) continue;
      references_.admit(sample);
      visitor_.sample(sample);
    }
  }

  const Visitor& visitor_;
  Parts parts_;
  References references_;
  bool has_ended_ = false;
  std::uint64_t records_with_unknown_values_ = 0;
};

void check_header(int fd, const std::string& name) {
  const std::string header = read_at(fd, 0, file_header().size());
  if (!header.starts_with(kMagic.substr(0, header.size())))
    fail("{} is not a skewless recording. Give the .skl file that 'skewless record' wrote.", name);
  std::uint32_t version = 0;
  if (header.size() == kMagic.size() + sizeof version) std::memcpy(&version, &header[kMagic.size()], sizeof version);
  if (version > kFormatVersion)
    fail("{} has format version {}, and this skewless reads up to version {}. Use a newer skewless.", name, version,
         kFormatVersion);
}

[[noreturn]] void fail_without_capture(const std::string& name) {
  fail("{} holds no capture: it was cut or damaged before the recording began. Record again.", name);
}

// The first of its kind in a chunk of records.
template <typename Kind>
std::optional<Kind> find_record(std::string_view in) {
  for (UnknownValue unknown{}; !in.empty(); take_bytes(in))
    if (Kind record; take_number(in) == Kind::kKind) {
      take(in, record, unknown);
      return record;
    }
  return std::nullopt;
}

}  // namespace

ReadResult read(int fd, const std::string& name, const std::function<void(const Record&)>& visit, Parts parts) {
  const auto visit_each = [&](std::span<const StackNode> nodes) {
    for (const StackNode& node : nodes) visit(node);
  };
  return read(
      fd, name,
      Visitor{[&](const Record& record) { visit(record); }, visit_each, [&](const Sample& sample) { visit(sample); }},
      parts);
}

ReadResult read(int fd, const std::string& name, const Visitor& visitor, Parts parts, std::uint64_t most_bytes) {
  check_header(fd, name);
  ReadResult result;
  Chunks chunks(fd, most_bytes);
  ChunkReader reader(visitor, parts);
  try {
    while (chunks.next()) {
      if (chunks.kind() == ChunkKind::stacks)
        result.likely_stack_nodes += std::min<std::size_t>(chunks.plain_size(), kLargestChunk) / kStackColumns;
      const bool had_ended = reader.has_ended();
      reader.read(chunks);
      if (!had_ended || chunks.kind() != ChunkKind::records || !reader.has_ended()) result.capture_bytes = chunks.end();
    }
  } catch (const Malformed& damage) {
    result.warning =
        fmt::format("{} is read only up to byte {} of {}: {}.", name, chunks.start(), chunks.size(), damage.what());
  }
  result.intact_bytes = chunks.start();
  // The sizes are the file's own claim.
  result.likely_stack_nodes = std::min({result.likely_stack_nodes, 8 * chunks.size(), std::size_t{1} << 24});
  if (result.warning.empty() && reader.records_with_unknown_values() != 0)
    result.warning = fmt::format(
        "{} has {} records with values that this skewless does not know, which are left out or simplified. Use a newer "
        "skewless.",
        name, reader.records_with_unknown_values());
  if (!reader.has_capture()) fail_without_capture(name);
  return result;
}

Outline read_outline(int fd, const std::string& name) {
  check_header(fd, name);
  Chunks chunks(fd);
  std::optional<Outline> outline;
  try {
    while (!outline && chunks.next()) {
      if (chunks.kind() != ChunkKind::records) continue;
      std::optional<Capture> capture = find_record<Capture>(chunks.plain());
      if (!capture) break;
      References(Parts::all).admit(*capture);
      outline = {*capture, capture->start};
    }
    if (!outline) fail_without_capture(name);
    // A samples chunk is followed by a note of the time, so the last one may have none if the recorder was killed.
    std::array<std::uint64_t, 2> last_samples{chunks.start(), chunks.start()};
    try {
      do {
        if (chunks.kind() == ChunkKind::samples) last_samples = {last_samples[1], chunks.start()};
        if (chunks.kind() == ChunkKind::records && outline->first_pid == 0)
          outline->first_pid = find_record<Process>(chunks.plain()).value_or(Process{}).pid;
      } while (chunks.next());
    } catch (const Malformed&) {  // NOLINT(bugprone-empty-catch): what lies before the tear still counts
    }
    for (chunks.go_back(last_samples[0]); !outline->finished && chunks.next();) {
      const std::string_view records = chunks.kind() == ChunkKind::records ? chunks.plain() : "";
      if (const auto cost = find_record<CollectorCost>(records)) outline->end = std::max(outline->end, cost->time);
      if (const auto end = find_record<End>(records)) {
        outline->end = std::max(outline->end, end->time);
        outline->finished = true;
        outline->is_window = end->taken < 0;
      }
    }
  } catch (const Malformed&) {
    if (!outline) fail_without_capture(name);
  }
  return std::move(*outline);
}

}  // namespace skewless::recording
