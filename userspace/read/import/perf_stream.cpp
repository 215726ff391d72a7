#include "read/import/perf_stream.h"

#include <zstd.h>

#include <bit>
#include <memory>

#include "core/base/files.h"
#include "core/elf/bytes.h"

namespace skewless::importing {
namespace {

using VisitRecord = std::function<void(std::string_view)>;

// Several times the largest record, whose size has 16 bits.
constexpr std::size_t kWindowBytes = 256 * kKiB;

// Empty if not all of it is there.
std::string_view first_record(std::string_view bytes) {
  if (bytes.size() < sizeof(perf_event_header)) return {};
  const std::size_t size = elf::load<perf_event_header>(bytes, 0).size;
  if (size < sizeof(perf_event_header)) throw Damage("a record is smaller than its own header");
  return size <= bytes.size() ? bytes.substr(0, size) : std::string_view();
}

// Two kinds of record are followed by bytes that their size leaves out.
std::uint64_t bytes_after(std::string_view record) {
  const std::uint32_t type = elf::load<perf_event_header>(record, 0).type;
  if (type == kHardwareTraceRecord) return elf::load<std::uint64_t>(record, sizeof(perf_event_header));
  return type == kTracingDataRecord ? elf::load<std::uint32_t>(record, sizeof(perf_event_header)) : 0;
}

// All compressed records are pieces of one zstd stream, and a record inside may lie in two of them.
class Decompressor {
 public:
  void add(std::string_view compressed, const VisitRecord& visit) {
    if (!zstd_) zstd_.reset(ZSTD_createDCtx());
    plain_.resize(kWindowBytes);
    ZSTD_inBuffer in{compressed.data(), compressed.size(), 0};
    for (bool filled = true; filled || in.pos < in.size;) {
      ZSTD_outBuffer out{plain_.data(), plain_.size(), held_};
      if (ZSTD_isError(ZSTD_decompressStream(zstd_.get(), &out, &in)) != 0)
        throw Damage("its compressed data is damaged");
      filled = out.pos == out.size;
      std::string_view rest(plain_.data(), out.pos);
      for (std::string_view record; !(record = first_record(rest)).empty(); rest.remove_prefix(record.size()))
        visit(record);
      std::memmove(plain_.data(), rest.data(), held_ = rest.size());
    }
  }

  bool is_within_record() const { return held_ != 0; }

 private:
  std::unique_ptr<ZSTD_DCtx, std::size_t (*)(ZSTD_DCtx*)> zstd_{nullptr, ZSTD_freeDCtx};
  std::string plain_;
  std::size_t held_ = 0;
};

// perf sees to it that the id is in the same place for every event.
std::size_t event_of(const PerfHeader& header, std::string_view body, bool is_sample) {
  if (header.events.empty()) throw Damage("a record comes before the description of its event");
  if (header.events.size() == 1) return 0;
  const PerfEvent& first = header.events.front();
  const std::uint64_t fields = first.attributes.sample_type;
  constexpr std::size_t kWord = 8;
  unsigned from_edge = 0;
  if (!first.has(PERF_SAMPLE_IDENTIFIER))
    from_edge = static_cast<unsigned>(
        std::popcount(fields & (is_sample ? PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR
                                          : PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU)));
  const auto found = header.event_of_id.find(
      elf::load<std::uint64_t>(body, is_sample ? from_edge * kWord : body.size() - (from_edge + 1) * kWord));
  if (found != header.event_of_id.end() && first.has(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)) return found->second;
  // The records that perf makes up for what was running already have no id.
  if (is_sample) throw Damage("a sample belongs to no event");
  return 0;
}

}  // namespace

EventRecord decode(const PerfHeader& header, std::string_view bytes) {
  unwind::Cursor in(bytes);
  const std::uint32_t type = take_header(in).type;
  if (type >= kAttributesRecord) return {};
  const std::size_t event = event_of(header, in.rest(), type == PERF_RECORD_SAMPLE);
  return {process::decode(header.events[event].attributes, bytes), event};
}

std::string for_each_record(int fd, const PerfHeader& header, const VisitRecord& visit) {
  constexpr const char* kCut = "its last record is cut short";
  Decompressor decompressor;
  std::string window;
  FileOffset at = header.data_start;
  try {
    for (std::string_view rest; at < header.data_end;) {
      if (first_record(rest).empty()) rest = window = read_at(fd, at, std::min(kWindowBytes, header.data_end - at));
      const std::string_view record = first_record(rest);
      if (record.empty() || bytes_after(record) > header.data_end - at - record.size()) throw Damage(kCut);
      const std::string_view body = record.substr(sizeof(perf_event_header));
      const std::uint32_t type = elf::load<perf_event_header>(record, 0).type;
      if (type == kCompressedRecord)
        decompressor.add(body, visit);
      else if (type == kPaddedCompressedRecord)
        decompressor.add(elf::bytes_from(body, 8).substr(0, elf::load<std::uint64_t>(body, 0)), visit);
      else
        visit(record);
      const std::uint64_t size = record.size() + bytes_after(record);
      rest = elf::bytes_from(rest, size);
      at += size;
    }
    if (decompressor.is_within_record()) throw Damage(kCut);
  } catch (const Damage& damage) {
    return fmt::format("byte {} of {}: {}", at, file_size(fd), damage.what());
  }
  return {};
}

}  // namespace skewless::importing
