#include "core/process/perf_records.h"

#include <sys/sysmacros.h>

#include <bit>

#include "core/elf/bytes.h"
#include "core/unwind/cursor.h"

namespace skewless::process {
namespace {

using unwind::Cursor;

constexpr std::uint64_t kWord = 8;
constexpr std::uint64_t kLatestTime = std::uint64_t{1} << 61;  // that a recording holds
constexpr std::size_t kLongestTaskName = 64;
constexpr std::uint64_t kMostLostAtOnce = UINT32_MAX;
// These are newer than the headers of some machines that we build on.
constexpr std::uint32_t kDeferredCallchainRecord = 22;
constexpr std::uint64_t kReadsLostCount = 1U << 4;
constexpr std::uint64_t kBranchCounters = 1U << 19;
constexpr std::uint16_t kDroppedByFilter = 1U << 15;

std::uint64_t word(Cursor& in) { return in.fixed<std::uint64_t>(); }
std::string_view words(Cursor& in, std::uint64_t count) { return in.take(std::min(count, kMiB) * kWord); }
std::uint64_t count_of(std::uint64_t bits) { return static_cast<std::uint64_t>(std::popcount(bits)); }

Nanos checked_time(std::uint64_t time) {
  if (time == UINT64_MAX) return 0;
  if (time >= kLatestTime) throw Damage("a time is out of range");
  return static_cast<Nanos>(time);
}

std::uint64_t count_of_times(std::uint64_t format) {
  return count_of(format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
}

std::string_view take_counters(Cursor& in, std::uint64_t format) {
  const std::string_view start = in.rest();
  const std::uint64_t counters = (format & PERF_FORMAT_GROUP) != 0 ? std::min(word(in), kMiB) : 1;
  words(in, count_of_times(format) + counters * (1 + count_of(format & (PERF_FORMAT_ID | kReadsLostCount))));
  return start.substr(0, start.size() - in.rest().size());
}

void skip_branches(Cursor& in, std::uint64_t kinds) {
  const std::uint64_t branches = std::min(word(in), kMiB);
  words(in, count_of(kinds & PERF_SAMPLE_BRANCH_HW_INDEX) + branches * (3 + count_of(kinds & kBranchCounters)));
}

CpuMode mode_of(std::uint16_t misc) {
  const unsigned mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
  return mode == PERF_RECORD_MISC_USER     ? CpuMode::user
         : mode == PERF_RECORD_MISC_KERNEL ? CpuMode::kernel
                                           : CpuMode::other;
}

void take_task(Cursor& in, PerfRecord& record) {
  record.pid = in.fixed<Pid>();
  record.tid = in.fixed<Pid>();
}

PerfSample take_sample(Cursor& in, std::uint16_t misc, const perf_event_attr& event, PerfRecord& record) {
  PerfSample sample{.mode = mode_of(misc), .period = event.sample_period};
  if (has(event, PERF_SAMPLE_IDENTIFIER)) word(in);
  if (has(event, PERF_SAMPLE_IP)) sample.ip = word(in);
  if (has(event, PERF_SAMPLE_TID)) take_task(in, record);
  if (has(event, PERF_SAMPLE_TIME)) record.time = checked_time(word(in));
  words(in, count_of(event.sample_type & (PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID)));
  if (has(event, PERF_SAMPLE_CPU)) sample.cpu = static_cast<std::uint32_t>(word(in));
  if (has(event, PERF_SAMPLE_PERIOD)) sample.period = word(in);
  if (has(event, PERF_SAMPLE_READ)) sample.counters = take_counters(in, event.read_format);
  if (has(event, PERF_SAMPLE_CALLCHAIN)) sample.callchain = words(in, word(in));
  if (has(event, PERF_SAMPLE_RAW)) in.take(in.fixed<std::uint32_t>());
  if (has(event, PERF_SAMPLE_BRANCH_STACK)) skip_branches(in, event.branch_sample_type);
  if (const std::uint64_t abi = has(event, PERF_SAMPLE_REGS_USER) ? word(in) : 0; abi != 0) {
    sample.is_32_bit = abi == PERF_SAMPLE_REGS_ABI_32;
    sample.user_registers = words(in, count_of(event.sample_regs_user));
  }
  if (const std::uint64_t room = has(event, PERF_SAMPLE_STACK_USER) ? word(in) : 0; room != 0) {
    const std::string_view copy = in.take(room);
    sample.stack = copy.substr(0, word(in));
    sample.stack_is_cut = sample.stack.size() == room;
  }
  return sample;
}

PerfMapping take_mapping(Cursor& in, const perf_event_header& head, PerfRecord& record) {
  take_task(in, record);
  PerfMapping mapping{.in_kernel = mode_of(head.misc) == CpuMode::kernel, .start = word(in)};
  mapping.end = mapping.start + word(in);
  mapping.offset = word(in);
  if (head.type == PERF_RECORD_MMAP2) {
    const std::string_view identity = words(in, 3);
    if ((head.misc & PERF_RECORD_MISC_MMAP_BUILD_ID) != 0) {
      mapping.build_id = elf::bytes_from(identity, 4).substr(0, elf::load<std::uint8_t>(identity, 0));
    } else {
      mapping.device = makedev(elf::load<std::uint32_t>(identity, 0), elf::load<std::uint32_t>(identity, 4));
      mapping.inode = elf::load<std::uint64_t>(identity, kWord);
      mapping.generation = elf::load<std::uint64_t>(identity, 2 * kWord);
    }
    word(in);  // its protection and flags
  }
  mapping.path = in.text();
  return mapping;
}

Forked take_fork(Cursor& in, std::uint16_t misc, PerfRecord& record) {
  Forked fork{.was_running = (misc & PERF_RECORD_MISC_FORK_EXEC) != 0};
  record.pid = in.fixed<Pid>();
  fork.parent_pid = in.fixed<Pid>();
  record.tid = in.fixed<Pid>();
  fork.parent_tid = in.fixed<Pid>();
  return fork;
}

// Other records than samples end with some of a sample's fields.
Nanos trailing_time(std::string_view body, const perf_event_attr& event) {
  if (event.sample_id_all == 0 || !has(event, PERF_SAMPLE_TIME)) return 0;
  const std::uint64_t after =
      count_of(event.sample_type & (PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER));
  return checked_time(elf::load<std::uint64_t>(body, body.size() - (after + 1) * kWord));
}

}  // namespace

std::vector<std::pair<std::uint64_t, std::uint64_t>> counts_by_id(const perf_event_attr& event,
                                                                  const PerfSample& sample) {
  std::vector<std::pair<std::uint64_t, std::uint64_t>> counts;
  const std::uint64_t format = event.read_format;
  const bool is_group = (format & PERF_FORMAT_GROUP) != 0;
  Cursor in((format & PERF_FORMAT_ID) != 0 ? sample.counters : "");
  if (is_group) words(in, 1 + count_of_times(format));
  while (!in.empty()) {
    const std::uint64_t count = word(in);
    if (!is_group) words(in, count_of_times(format));
    counts.emplace_back(word(in), count);
    words(in, count_of(format & kReadsLostCount));
  }
  return counts;
}

std::optional<TaskEvent> PerfRecord::task_event() const {
  if (const auto* forked = std::get_if<Forked>(&what)) return TaskEvent{time, pid, tid, *forked};
  if (const auto* renamed = std::get_if<Renamed>(&what)) return TaskEvent{time, pid, tid, *renamed};
  if (std::holds_alternative<Exited>(what)) return TaskEvent{time, pid, tid, Exited{}};
  return std::nullopt;
}

PerfRecord decode(const perf_event_attr& event, std::string_view bytes) {
  Cursor in(bytes);
  const auto head = in.fixed<perf_event_header>();
  const std::string_view body = in.rest();
  PerfRecord record;
  switch (head.type) {
    case PERF_RECORD_SAMPLE: record.what = take_sample(in, head.misc, event, record); break;
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
      if ((head.misc & PERF_RECORD_MISC_MMAP_DATA) != 0 || mode_of(head.misc) == CpuMode::other) return {};
      record.what = take_mapping(in, head, record);
      break;
    case PERF_RECORD_FORK: record.what = take_fork(in, head.misc, record); break;
    case PERF_RECORD_EXIT:
      take_fork(in, head.misc, record);
      record.what = Exited{};
      break;
    case PERF_RECORD_COMM:
      take_task(in, record);
      record.what =
          Renamed{std::string(in.text().substr(0, kLongestTaskName)), (head.misc & PERF_RECORD_MISC_COMM_EXEC) != 0};
      break;
    case PERF_RECORD_KSYMBOL:
      record.what = PerfKernelSymbol{word(in), static_cast<std::uint32_t>(word(in)), in.text()};
      break;
    case PERF_RECORD_LOST:
      word(in);  // the id
      record.what = PerfLoss{PerfLoss::records, std::min(word(in), kMostLostAtOnce)};
      break;
    case PERF_RECORD_LOST_SAMPLES:
      if ((head.misc & kDroppedByFilter) != 0) return {};
      record.what = PerfLoss{PerfLoss::samples, std::min(word(in), kMostLostAtOnce)};
      break;
    case PERF_RECORD_THROTTLE: record.what = PerfLoss{PerfLoss::throttling, 1}; break;
    case kDeferredCallchainRecord: record.what = PerfDeferredCallchain{}; break;
    default: return {};
  }
  if (in.failed()) throw Damage("a record is too short for its fields");
  if (head.type == PERF_RECORD_SAMPLE) return record;
  record.time = trailing_time(body, event);
  // perf adds these at the end, without a time.
  if (head.type == PERF_RECORD_LOST_SAMPLES && record.time == 0) record.time = kLatestTime;
  return record;
}

}  // namespace skewless::process
