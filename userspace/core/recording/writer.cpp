#include "core/recording/writer.h"

#include <zstd.h>

#include <array>
#include <cstring>
#include <span>

#include "core/base/error.h"
#include "core/recording/encoding.h"

namespace skewless::recording {
namespace {

constexpr std::size_t kFullChunk = kMiB;

// These say how far the samples go, or refer to them or to stacks, so they are stored after both.
template <typename T>
constexpr bool kFollowsSamples =
    std::is_same_v<T, Marker> || std::is_same_v<T, Wait> || std::is_same_v<T, SegmentEnd> ||
    std::is_same_v<T, CollectorCost> || std::is_same_v<T, End> || std::is_same_v<T, EventCount> ||
    std::is_same_v<T, HeapRelease> || std::is_same_v<T, HeapBlock> || std::is_same_v<T, HeapUse> ||
    std::is_same_v<T, TaskWait>;

}  // namespace

std::string file_header() {
  return std::string(kMagic).append(reinterpret_cast<const char*>(&kFormatVersion), sizeof kFormatVersion);
}

struct Writer::State {
  Sink sink;
  std::unique_ptr<ZSTD_CCtx, std::size_t (*)(ZSTD_CCtx*)> zstd{ZSTD_createCCtx(), ZSTD_freeCCtx};
  std::string chunk;

  std::string definitions;
  std::array<std::string, kStackColumns> stacks;
  std::array<std::string, kSampleColumns> samples;
  std::string late_records;

  std::size_t sample_rows = 0;
  StackId stack_count = 0;
  FrameId highest_frame = 0;               // in the segment's stacks
  std::vector<std::int64_t> last_time_us;  // by CPU, in this chunk

  void add(const StackNode& node) {
    put_number(stacks[kCallerDistance], node.caller == 0 ? 0 : stack_count + 1 - node.caller);
    put_number(stacks[kFrame], node.frame == highest_frame + 1 ? 0 : node.frame);
    highest_frame = std::max(highest_frame, node.frame);
    ++stack_count;
  }

  bool full() const {
    return definitions.size() + late_records.size() + stacks[kFrame].size() + samples[kTimeStep].size() >= kFullChunk;
  }

  // Each column ends a zstd block, which gives it an entropy code of its own.
  void write_chunk(ChunkKind kind, std::span<std::string> columns) {
    if (columns.front().empty()) return;
    std::size_t size = 0;
    for (std::string& column : columns) {
      if (kind != ChunkKind::records) {
        std::string length;
        put_number(length, column.size());
        column.insert(0, length);
      }
      size += column.size();
    }
    if (size > kLargestChunk / 2) fail("cannot record an entry of {} bytes: it is larger than a chunk.", size);
    chunk.resize(sizeof(ChunkHeader) + ZSTD_compressBound(size) + 32 * columns.size());
    ZSTD_outBuffer out{chunk.data(), chunk.size(), sizeof(ChunkHeader)};
    ZSTD_CCtx_setPledgedSrcSize(zstd.get(), size);
    for (std::string& column : columns) {
      ZSTD_inBuffer in{column.data(), column.size(), 0};
      const std::size_t left =
          ZSTD_compressStream2(zstd.get(), &out, &in, &column == &columns.back() ? ZSTD_e_end : ZSTD_e_flush);
      if (left != 0) fail("cannot compress the recording: {}.", ZSTD_getErrorName(left));
      column.clear();
    }
    const ChunkHeader header{kind, static_cast<std::uint32_t>(out.pos - sizeof header)};
    std::memcpy(chunk.data(), &header, sizeof header);
    sink(std::string_view(chunk.data(), out.pos));
  }
};

Writer::Writer(Sink sink) : state_(std::make_unique<State>()) {
  state_->sink = std::move(sink);
  ZSTD_CCtx_setParameter(state_->zstd.get(), ZSTD_c_checksumFlag, 1);
}

Writer::~Writer() = default;

void Writer::add(Record record) {
  State& state = *state_;
  if (std::holds_alternative<Segment>(record)) {
    flush();
    state.stack_count = state.highest_frame = 0;
  }
  std::visit(Overloaded{[&](Sample& sample) { add(sample); }, [&](StackNode& node) { state.add(node); },
                        [&]<typename T>(T& value) {
                          std::string& out = kFollowsSamples<T> ? state.late_records : state.definitions;
                          put_number(out, T::kKind);
                          put(out, value);
                        }},
             record);
  if (state.full()) flush();
}

void Writer::add(const Sample& sample) {
  State& state = *state_;
  if (sample.cpu >= state.last_time_us.size()) state.last_time_us.resize(sample.cpu + 1);
  const std::int64_t time_us = sample.time / kMicrosecond;
  const auto in_units = [](Nanos cost) { return static_cast<std::uint64_t>((cost + kCostUnit / 2) / kCostUnit); };
  const unsigned flags = (sample.unwound_in_kernel ? kInKernelFlag : 0) | (sample.follows_previous ? kFollowsFlag : 0) |
                         static_cast<unsigned>(sample.state) << kStateShift | sample.end << kEndShift;
  auto& columns = state.samples;
  put_number(columns[kCpu], sample.cpu);
  put_number(columns[kTimeStep], protozero::encode_zigzag64(time_us - state.last_time_us[sample.cpu]));
  put_number(columns[kThread], sample.thread);
  put_number(columns[kStack], sample.stack);
  put_number(columns[kFlags], flags);
  put_number(columns[kPeriods], sample.periods);
  put_number(columns[kWalkCost], in_units(sample.walk_cost));
  put_number(columns[kRingCost], in_units(sample.ring_cost));
  put_number(columns[kEvent], sample.event);
  // These two stay empty in a chunk without an allocation.
  if (sample.block != 0 || sample.bytes != 0 || !columns[kBlock].empty()) {
    if (columns[kBlock].empty()) columns[kBlock] = columns[kBytes] = std::string(state.sample_rows, '\0');
    put_number(columns[kBlock], sample.block);
    put_number(columns[kBytes], sample.bytes);
  }
  ++state.sample_rows;
  state.last_time_us[sample.cpu] = time_us;
  if (state.full()) flush();
}

void Writer::flush() {
  State& state = *state_;
  state.write_chunk(ChunkKind::records, {&state.definitions, 1});
  state.write_chunk(ChunkKind::stacks, state.stacks);
  state.write_chunk(ChunkKind::samples, state.samples);
  state.write_chunk(ChunkKind::records, {&state.late_records, 1});
  state.last_time_us.clear();
  state.sample_rows = 0;
}

}  // namespace skewless::recording
