#include "core/recording/reader.h"

#include <zstd.h>

#include <array>
#include <cstring>
#include <memory>
#include <unordered_set>

#include "core/base/files.h"
#include "core/recording/encoding.h"
#include "core/recording/writer.h"

namespace skewless::recording {
namespace {

constexpr std::uint32_t kHighestFrequency = kSecond / kMicrosecond;
constexpr std::uint64_t kLargestCostUnits = 60 * kSecond / kCostUnit;

void require(bool condition, const char* otherwise) {
  if (!condition) throw Malformed(otherwise);
}

// Keeps the reader's promise that every id has been defined.
class References {
 public:
  explicit References(Parts parts) : parts_(parts) {}
  bool has_capture() const { return has_capture_; }
  StackId stack_count() const { return stacks_; }
  FrameId next_frame() const { return highest_frame_ + 1; }

  void admit(const Record& record) {
    require(has_capture_ != std::holds_alternative<Capture>(record), "the description of the capture is out of place");
    std::visit([this](const auto& each) { check(each); }, record);
  }

 private:
  using Ids = std::unordered_set<std::uint32_t>;
  static void define(Ids& ids, std::uint32_t id) {
    require(id != 0, "an id is 0");
    ids.insert(id);
  }
  static void refer(const Ids& ids, std::uint32_t id) { require(ids.contains(id), "an id is used but not defined"); }

  void check(const Capture& capture) {
    require(capture.frequency > 0 && capture.frequency <= kHighestFrequency, "the frequency is out of range");
    has_capture_ = true;
    events_ = capture.events.size();
  }
  void check(const Segment&) { frames_ = highest_frame_ = stacks_ = 0; }
  void check(const Process& process) { define(processes_, process.id); }
  void check(const Thread& thread) {
    refer(processes_, thread.process);
    define(threads_, thread.id);
  }
  void check(const Module& module) {
    if (module.process != 0) refer(processes_, module.process);
    define(modules_, module.id);
  }
  void check(const Frame& frame) {
    refer(modules_, frame.module);
    ++frames_;
  }
  void check(const StackNode& node) {
    require(node.frame != 0 && node.frame <= frames_, "a stack has an unknown frame");
    highest_frame_ = std::max(highest_frame_, node.frame);
    ++stacks_;
  }
  void check(const Sample& sample) {
    refer(threads_, sample.thread);
    require(sample.stack <= stacks_ && sample.periods > 0, "a sample has an unknown stack or no length");
    require(sample.event <= events_, "a sample has an unknown event");
  }
  void check(const Name& name) {
    refer(modules_, name.module);
    require(!name.functions.empty(), "a name has no function");
  }
  void check(const JitCode& code) { refer(modules_, code.module); }
  void check(const Marker& marker) {
    refer(threads_, marker.thread);
    if (marker.first_thread != 0) refer(threads_, marker.first_thread);
    require(parts_ != Parts::all || marker.stack <= stacks_, "a marker has an unknown stack");
  }
  void check(const ScriptCode& code) { refer(modules_, code.module); }
  void check(const TaskRun& run) { refer(threads_, run.thread); }

  void check(const TaskWait& wait) {
    refer(threads_, wait.thread);
    require(parts_ != Parts::all || wait.stack <= stacks_, "a task's wait has an unknown stack");
  }

  void check(const Wait& wait) {
    refer(threads_, wait.thread);
    if (wait.waker != 0) refer(threads_, wait.waker);
    require(parts_ != Parts::all || std::max(wait.stack, wait.waker_stack) <= stacks_, "a wait has an unknown stack");
  }
  void check(const Loss& loss) const { require(loss.event <= events_, "a loss has an unknown event"); }
  void check(const EventCount& count) const {
    require(count.event != 0 && count.event <= events_, "a count has an unknown event");
  }
  void check(const HeapRelease& release) { refer(processes_, release.process); }
  void check(const HeapWatch& watch) { refer(processes_, watch.process); }
  void check(const HeapUse& use) { refer(processes_, use.process); }
  void check(const HeapBlock& block) {
    refer(threads_, block.thread);
    require(parts_ != Parts::all || block.stack <= stacks_, "a block has an unknown stack");
  }
  void check(const RunTime& run_time) { refer(threads_, run_time.thread); }
  void check(const ResidentMemory& memory) { refer(processes_, memory.process); }
  template <typename Other>
  void check(const Other&) {}

  Parts parts_;
  bool has_capture_ = false;
  std::size_t events_ = 0;
  Ids processes_, threads_, modules_;
  FrameId frames_ = 0;
  FrameId highest_frame_ = 0;
  StackId stacks_ = 0;
};

// Only damage to the file is caught as Malformed: what the visitor throws passes through.
template <typename Decode>
auto decoded(const Decode& decode) {
  try {
    return decode();
  } catch (const protozero::exception&) {
    throw Malformed("a number is cut short");
  }
}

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
  for (std::size_t i = 0; i < kCount && (i < required || !in.empty()); ++i)
    columns[i] = decoded([&] { return take_bytes(in); });
  return columns;
}

class ChunkReader {
 public:
  ChunkReader(const std::function<void(const Record&)>& visit, Parts parts)
      : visit_(visit), parts_(parts), references_(parts) {}
  bool has_capture() const { return references_.has_capture(); }

  std::uint64_t records_with_unknown_values() const { return records_with_unknown_values_; }
  bool wants(ChunkKind kind) const {
    return kind == ChunkKind::records ||
           (parts_ == Parts::all && (kind == ChunkKind::stacks || kind == ChunkKind::samples));
  }

  void read(ChunkKind kind, std::string_view compressed) {
    const auto size = ZSTD_getFrameContentSize(compressed.data(), compressed.size());
    require(size <= kLargestChunk, "a chunk is damaged or larger than 64 MiB");
    plain_.resize(size);
    require(ZSTD_decompressDCtx(zstd_.get(), plain_.data(), size, compressed.data(), compressed.size()) == size,
            "a chunk fails its checksum");
    if (kind == ChunkKind::records) read_records();
    if (kind == ChunkKind::stacks) read_stacks();
    if (kind == ChunkKind::samples) read_samples();
  }

 private:
  void emit(const Record& record, UnknownValue unknown = UnknownValue::none) {
    if (unknown != UnknownValue::none) ++records_with_unknown_values_;
    if (unknown == UnknownValue::unusable) return;
    references_.admit(record);
    visit_(record);
  }

  void read_records() {
    Record record;
    for (std::string_view in = plain_; !in.empty();) {
      UnknownValue unknown{};
      if (decoded([&] { return take_record(in, take_number(in), record, unknown); })) emit(record, unknown);
    }
  }

  void read_stacks() {
    for (auto columns = take_columns<kStackColumns>(plain_); !columns.front().empty();) {
      emit(decoded([&] {
        const auto distance = static_cast<StackId>(take_number(columns[kCallerDistance], references_.stack_count()));
        const auto frame = static_cast<FrameId>(take_number(columns[kFrame], UINT32_MAX));
        return StackNode{distance == 0 ? 0 : references_.stack_count() + 1 - distance,
                         frame == 0 ? references_.next_frame() : frame};
      }));
    }
  }

  void read_samples() {
    std::vector<std::int64_t> last_time_us;
    for (auto columns = take_columns<kSampleColumns>(plain_, kRequiredSampleColumns); !columns.front().empty();) {
      UnknownValue unknown{};
      const Sample row = decoded([&] {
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
        return sample;
      });
      emit(row, unknown);
    }
  }

  const std::function<void(const Record&)>& visit_;
  Parts parts_;
  References references_;
  std::unique_ptr<ZSTD_DCtx, std::size_t (*)(ZSTD_DCtx*)> zstd_{ZSTD_createDCtx(), ZSTD_freeDCtx};
  std::string plain_;
  std::uint64_t records_with_unknown_values_ = 0;
};

void check_header(const std::string& header, const std::string& name) {
  if (!header.starts_with(kMagic.substr(0, header.size())))
    fail("{} is not a skewless recording. Give the .skl file that 'skewless record' wrote.", name);
  std::uint32_t version = 0;
  if (header.size() == kMagic.size() + sizeof version) std::memcpy(&version, &header[kMagic.size()], sizeof version);
  if (version > kFormatVersion)
    fail("{} has format version {}, and this skewless reads up to version {}. Use a newer skewless.", name, version,
         kFormatVersion);
}

}  // namespace

ReadResult read(int fd, const std::string& name, const std::function<void(const Record&)>& visit, Parts parts) {
  ReadResult result{.intact_bytes = file_header().size()};
  check_header(read_at(fd, 0, result.intact_bytes), name);

  ChunkReader chunks(visit, parts);
  const std::uint64_t size = file_size(fd);
  try {
    while (result.intact_bytes < size) {
      ChunkHeader header{};
      const std::string header_bytes = read_at(fd, result.intact_bytes, sizeof header);
      require(header_bytes.size() == sizeof header, "its last chunk is cut short");
      std::memcpy(&header, header_bytes.data(), sizeof header);
      const std::uint64_t body = result.intact_bytes + sizeof header;
      require(header.size != 0 && header.size <= kLargestChunk, "a chunk is damaged or larger than 64 MiB");
      require(body + header.size <= size, "its last chunk is cut short");
      if (chunks.wants(header.kind)) chunks.read(header.kind, read_at(fd, body, header.size));
      result.intact_bytes = body + header.size;
    }
  } catch (const Malformed& damage) {
    result.warning =
        fmt::format("{} is read only up to byte {} of {}: {}.", name, result.intact_bytes, size, damage.what());
  }
  if (result.warning.empty() && chunks.records_with_unknown_values() != 0)
    result.warning = fmt::format(
        "{} has {} records with values that this skewless does not know, which are left out or simplified. Use a newer "
        "skewless.",
        name, chunks.records_with_unknown_values());
  if (!chunks.has_capture())
    fail("{} holds no capture: it was cut or damaged before the recording began. Record again.", name);
  return result;
}

}  // namespace skewless::recording
