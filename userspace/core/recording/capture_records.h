// Records of the capture itself: its settings, its segments, what it lost and what it cost.
// `kKind` and the order in `fields()` are the format: see records.h.
#pragma once

#include <vector>

#include "core/recording/record_fields.h"

namespace skewless::recording {

enum class Architecture : std::uint8_t { x86_64, arm64 };
enum class UnwindMode : std::uint8_t { automatic, frame_pointers, leaf };
enum class Clock : std::uint8_t { timer, tick };
enum class Engine : std::uint8_t { bpf, perf };
std::string_view name_of(Engine engine);  // as --engine spells it
std::string_view name_of(Clock clock);    // as --clock spells it
std::string_view name_of(Architecture architecture);
std::string_view name_of(UnwindMode mode);  // as --unwind spells it

// The names of two events. The first is never among Capture::events.
inline constexpr std::string_view kCpuClockEvent = "cpu-clock";
inline constexpr std::string_view kHeapEvent = "heap";

// The first record.
struct Capture {
  static constexpr int kKind = 1;
  std::string version;  // of skewless
  Architecture architecture{};
  std::string host;
  std::string kernel;
  std::string cpu_model;
  std::uint32_t cpu_count = 0;  // CPUs sampled
  std::string target;           // the command line, "pid 12", "cgroup /a" or "all processes"
  std::uint32_t frequency = 0;
  UnwindMode unwind{};
  bool off_cpu = false;
  bool per_task = false;
  Nanos start = 0;  // events before it, which a flight recorder's oldest segment has, are not part of the profile
  Nanos start_unix = 0;
  Nanos interrupt_cost = 0;  // of a timer interrupt around an empty BPF program; 0 if it could not be measured
  std::vector<Label> labels;
  Clock clock{};
  std::vector<std::string> events;  // the names of events 1 and up. Event 0 is the CPU clock.
  // "perf.data, event cpu-clock"; empty if skewless made the capture, and only then are its costs known.
  std::string imported_from;
  Engine engine{};
  bool user_only = false;                    // time in the kernel was not sampled
  std::vector<std::uint64_t> event_periods;  // for each of `events`: the occurrences in one period
  std::int32_t cpu_clock_place = 0;          // how many of `events` were named before it; -1 if it was not sampled
  std::uint64_t heap_interval = 0;           // the mean number of bytes between two sampled allocations
  bool carries_heap = false;                 // blocks from before `start` are part of the profile
  Nanos began = 0;                           // the `start` of the capture that this may be a window of

  Nanos period() const { return kSecond / frequency; }
  std::uint32_t first_event() const { return cpu_clock_place == 0 || events.empty() ? 0 : 1; }
  std::uint64_t period_of(std::uint32_t event) const {
    return event != 0 && event <= event_periods.size() && event_periods[event - 1] != 0 ? event_periods[event - 1] : 1;
  }
  auto fields() {
    return std::tie(version, architecture, host, kernel, cpu_model, cpu_count, target, frequency, unwind, off_cpu,
                    per_task, start, start_unix, interrupt_cost, labels, clock, events, imported_from, engine,
                    user_only, event_periods, cpu_clock_place, heap_interval, carries_heap, began);
  }
};

// Frame and stack ids start again from 1. A segment defines every process, thread and module that it refers to, so
// older segments can be dropped.
struct Segment {
  static constexpr int kKind = 2;
  auto fields() { return std::tie(); }
};

enum class LossKind : std::uint8_t {
  ring_full,        // samples taken and not recorded: the only kind that counts as `samples.lost`
  throttled,        // times that the kernel stopped a CPU clock for firing too often
  mapping_records,  // records of mappings, forks and exits that the kernel dropped
  tables_full,      // files or processes with no room in the kernel's tables, which the collector unwinds instead
  markers,          // markers that did not fit
  waits,            // waits that could not be followed
  no_walk_state,    // samples of an event, taken and not recorded: all of the CPU's states for a walk were in use
  events_skipped,   // times that the kernel did not run an event's program, because it was within another
  heap_releases,    // frees of sampled blocks, for which the ring had no room
  marker_sources,   // programs and libraries whose markers were missed, all or the first
  socket_calls,     // reads and writes for which the ring had no room, so that requests are missing or joined
  overlapping,      // exchanges on connections whose requests overlap, as those of HTTP/2 do
  task_stacks,      // stacks of suspended tasks that changed while they were read
  unanswered,       // requests that got no reply, and so have no duration
};
std::string_view name_of(LossKind kind);

struct Loss {
  static constexpr int kKind = 13;
  LossKind kind{};
  Nanos start = 0;
  Nanos end = 0;
  std::uint64_t count = 0;
  std::uint32_t event = 0;  // whose samples these are; also 0 if that is not known
  auto fields() { return std::tie(kind, start, end, count, event); }
};

struct Pause {
  static constexpr int kKind = 14;
  Nanos start = 0;
  Nanos end = 0;
  auto fields() { return std::tie(start, end); }
};

// What the collector spent since the record of this kind before. It comes with every flush, so the last one also
// tells how far a recording without an End goes.
struct CollectorCost {
  static constexpr int kKind = 15;
  Nanos time = 0;
  Nanos cpu = 0;                   // all of its threads; includes the next two
  Nanos counters = 0;              // reading counters
  Nanos expiry = 0;                // expiring old markers and samples
  std::uint64_t memory_bytes = 0;  // its peak private memory so far, with the BPF maps
  auto fields() { return std::tie(time, cpu, counters, expiry, memory_bytes); }
};

// Something that the user should know, as a sentence.
struct Notice {
  static constexpr int kKind = 16;
  std::string text;
  auto fields() { return std::tie(text); }
};

// The capture ended in good order. Only names follow.
struct End {
  static constexpr int kKind = 17;
  Nanos time = 0;
  // Samples of the CPU clock by the kernel's own count, which must equal those recorded and lost. It is -1 in a
  // recording that is a window of a longer capture.
  std::int64_t taken = -1;
  std::int32_t command_status = 0;  // of a launched command, as `record` passes it on
  auto fields() { return std::tie(time, taken, command_status); }
};

// How often reading an interpreter's frames had one outcome, since the record of this kind before.
struct ScriptWalks {
  static constexpr int kKind = 19;
  Nanos time = 0;
  std::string runtime;  // "Python 3.11"
  std::string outcome;  // "complete", or why the sample has only its native stack
  std::uint64_t count = 0;

  auto fields() { return std::tie(time, runtime, outcome, count); }
};

// The last record of a segment that was ended in good order.
struct SegmentEnd {
  static constexpr int kKind = 21;
  Nanos time = 0;
  std::uint64_t taken = 0;  // by the kernel's own count; must equal the CPU clock's samples and ring_full losses

  auto fields() { return std::tie(time, taken); }
};

// From `time` on, a CPU takes one sample in `divisor`, to stay within --max-overhead.
struct RateChange {
  static constexpr int kKind = 22;
  Nanos time = 0;
  std::uint32_t cpu = 0;
  std::uint32_t divisor = 1;

  auto fields() { return std::tie(time, cpu, divisor); }
};

// The cost of a timer interrupt around an empty BPF program, measured again during the capture. Their mean replaces
// Capture::interrupt_cost.
struct InterruptCost {
  static constexpr int kKind = 24;
  Nanos time = 0;
  Nanos cost = 0;
  std::uint64_t samples = 0;  // that it holds for

  auto fields() { return std::tie(time, cost, samples); }
};

// How many samples were too deep for their copy of the stack, and took their outer frames from an earlier sample of the
// thread, since the record of this kind before. They are recorded as complete. Only version 0.1 wrote this.
struct JoinedStacks {
  static constexpr int kKind = 25;
  Nanos time = 0;
  std::uint64_t count = 0;

  auto fields() { return std::tie(time, count); }
};

// The kernel's own counts of one event, other than the CPU clock, in the segment that is about to end.
struct EventCount {
  static constexpr int kKind = 26;
  std::uint32_t event = 0;
  Nanos time = 0;
  std::uint64_t taken = 0;     // must equal its samples, and its ring_full and no_walk_state losses
  std::uint64_t occurred = 0;  // in the targets, whether sampled or not

  auto fields() { return std::tie(event, time, taken, occurred); }
};

}  // namespace skewless::recording
