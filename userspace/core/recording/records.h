// What a recording holds. docs/reference/recording-format.md describes how it is stored.
//
// `kKind` and the order in `fields()` are the format. Add kinds, and fields at the end; never renumber or reorder.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <tuple>
#include <variant>
#include <vector>

#include "abi/stack_end.h"
#include "core/base/cgroup.h"
#include "core/base/units.h"

namespace skewless::recording {

// These are unique in a recording and never 0. A record may repeat an id: the later one replaces the earlier.
using ProcessId = std::uint32_t;
using ThreadId = std::uint32_t;
using ModuleId = std::uint32_t;
// These count the Frame and StackNode records of the present segment from 1. Stack 0 is the empty stack.
using FrameId = std::uint32_t;
using StackId = std::uint32_t;

enum class Architecture : std::uint8_t { x86_64, arm64 };
enum class UnwindMode : std::uint8_t { automatic, frame_pointers, leaf };
enum class Clock : std::uint8_t { timer, tick };
enum class Engine : std::uint8_t { bpf, perf };
std::string_view name_of(Engine engine);  // as --engine spells it
std::string_view name_of(Clock clock);    // as --clock spells it
std::string_view name_of(Architecture architecture);
std::string_view name_of(UnwindMode mode);  // as --unwind spells it

struct Label {
  std::string key;
  std::string value;
  auto fields() { return std::tie(key, value); }
};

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

  Nanos period() const { return kSecond / frequency; }
  std::uint32_t first_event() const { return cpu_clock_place == 0 || events.empty() ? 0 : 1; }
  std::uint64_t period_of(std::uint32_t event) const {
    return event != 0 && event <= event_periods.size() && event_periods[event - 1] != 0 ? event_periods[event - 1] : 1;
  }
  auto fields() {
    return std::tie(version, architecture, host, kernel, cpu_model, cpu_count, target, frequency, unwind, off_cpu,
                    per_task, start, start_unix, interrupt_cost, labels, clock, events, imported_from, engine,
                    user_only, event_periods, cpu_clock_place, heap_interval, carries_heap);
  }
};

// Frame and stack ids start again from 1. A segment defines every process, thread and module that it refers to, so
// older segments can be dropped.
struct Segment {
  static constexpr int kKind = 2;
  auto fields() { return std::tie(); }
};

// One program image: an exec ends a process and begins another with the same pid. A process is recorded, with its
// first thread, if it calls exec, exits, or has a sample, a wait or a marker. Other threads need one of the last three.
struct Process {
  static constexpr int kKind = 3;
  ProcessId id = 0;
  Pid pid = 0;
  Pid parent = 0;
  std::string name;
  Nanos start = 0;                   // 0: before the capture
  Nanos end = 0;                     // 0: after it
  std::vector<std::string> command;  // empty if unknown or withheld
  std::int32_t exit_status = -1;     // as a shell gives it; -1 if it ran on, called exec, or is unknown
  Cgroup cgroup;                     // where it was last seen
  auto fields() { return std::tie(id, pid, parent, name, start, end, command, exit_status, cgroup); }
};

struct Thread {
  static constexpr int kKind = 4;
  ThreadId id = 0;
  ProcessId process = 0;
  Pid tid = 0;
  std::string name;
  Nanos start = 0;  // as in Process
  Nanos end = 0;
  Pid creator = 0;  // the tid of the thread that forked or cloned it, if that was seen; an exec keeps it
  auto fields() { return std::tie(id, process, tid, name, start, end, creator); }
};

enum class ModuleKind : std::uint8_t {
  file,      // a frame's offset is a FileOffset
  vdso,      // likewise, into `image`
  kernel,    // a frame's offset is an Address
  jit,       // one process's executable memory that has no file; an Address
  unmapped,  // an Address in no known mapping
  script,    // an interpreter's code; a ScriptPosition
};

struct Module {
  static constexpr int kKind = 5;
  ModuleId id = 0;
  ModuleKind kind{};
  std::string path;      // as the process saw it
  std::string build_id;  // raw bytes, or empty
  std::uint64_t size = 0;
  Nanos modified_unix = 0;  // with `size`, tells a file without a build id from its replacement
  std::string image;        // of the vDSO
  ProcessId process = 0;    // of JIT code
  // Of the process that first mapped it: no file that it names is read unless this user may read it.
  std::uint32_t uid = 0, gid = 0;
  std::vector<std::uint32_t> groups;
  auto fields() { return std::tie(id, kind, path, build_id, size, modified_unix, image, process, uid, gid, groups); }
};

// A sampled instruction, or the last byte of a call: a return address has had 1 taken off.
struct Frame {
  static constexpr int kKind = 6;
  ModuleId module = 0;
  std::uint64_t offset = 0;
  auto fields() { return std::tie(module, offset); }
};

// The offset of a frame in a `script` module.
struct ScriptPosition {
  std::uint32_t code = 0;  // the id of a ScriptCode
  std::uint32_t line = 0;  // 0 if unknown

  std::uint64_t offset() const { return std::uint64_t{code} << 32 | line; }
  static ScriptPosition at(std::uint64_t offset) {
    return {static_cast<std::uint32_t>(offset >> 32), static_cast<std::uint32_t>(offset)};
  }
};

// The stack `caller` with `frame` on top. User frames come first, then kernel frames.
struct StackNode {
  static constexpr int kKind = 7;
  StackId caller = 0;
  FrameId frame = 0;
};

using StackEnd = skl_stack_end;
std::string_view name_of(StackEnd end);  // the REASON of "[incomplete: REASON]"

enum class ThreadState : std::uint8_t { running, blocked, preempted };

struct Sample {
  static constexpr int kKind = 8;
  Nanos time = 0;  // stored to the microsecond. A thread's running samples are in order.
  ThreadId thread = 0;
  StackId stack = 0;
  StackEnd end = SKL_END_COMPLETE;
  bool unwound_in_kernel = false;
  // The CPU clock's tick before this one is also a recorded sample, the latest running one with this `cpu`.
  bool follows_previous = false;
  ThreadState state = ThreadState::running;
  std::uint32_t cpu = 0;
  // Its weight: how many periods of its event it stands for. A running sample has more than 1 while the rate is
  // lowered. A wait's periods begin at `time`, one after another.
  std::uint32_t periods = 1;
  // Time in the BPF program, stored to 16 ns: filtering and walking, then getting into the ring buffer.
  Nanos walk_cost = 0;
  Nanos ring_cost = 0;
  std::uint32_t event = 0;  // see Capture::events
  // Of an allocation: a number that is unique in its process, and its size. See abi/heap.h.
  std::uint64_t block = 0;
  std::uint64_t bytes = 0;
};

// A function that a frame is in, and the place in that function.
struct SourceFrame {
  std::string function;  // demangled
  std::string file;      // empty if unknown
  std::uint32_t line = 0;
  // Where a native function is declared, if it is local to its source file, so that another may have its name.
  std::uint32_t declared_line = 0;
  std::string declared_file;  // empty if it is `file`
  // Of native code: what a compiler needs to find the place again.
  std::string linkage_name;  // empty if it is `function`
  std::uint32_t start_line = 0;
  std::uint32_t discriminator = 0;  // tells apart the blocks of one line; by a source map, the function's column
  auto fields() {
    return std::tie(function, file, line, declared_line, declared_file, linkage_name, start_line, discriminator);
  }
};

enum class SymbolStatus : std::uint8_t {
  named,
  no_symbol,     // the file has no symbol there; the function is called "LIBRARY+0xOFFSET"
  file_missing,  // the file was gone, unreadable or another one; likewise
  no_jit_name,   // no perf map or jitdump covers it
  not_mapped,    // in no known mapping
};
std::string_view name_of(SymbolStatus status);

// The name of every frame with this module and offset. Repeated, the later one wins. A script's frame needs none: if
// it has one that is `named`, that is its place by a source map.
struct Name {
  static constexpr int kKind = 9;
  ModuleId module = 0;
  std::uint64_t offset = 0;
  SymbolStatus status{};
  std::vector<SourceFrame> functions;  // the real function, then those inlined into it; never empty
  auto fields() { return std::tie(module, offset, status, functions); }
};

struct JitLine {
  std::uint32_t offset = 0;  // from the start of the code
  std::uint32_t line = 0;
  auto fields() { return std::tie(offset, line); }
};

enum class Language : std::uint8_t { other, javascript, python, java, dotnet, webassembly, ruby, php, erlang };

// Code that a runtime generated. It names a `jit` module's frames from `time` until other code takes its place.
struct JitCode {
  static constexpr int kKind = 10;
  ModuleId module = 0;
  Nanos time = 0;
  Address start = 0;
  std::uint64_t size = 0;
  Language language{};  // `other` is a runtime's stub, not a script
  SourceFrame function;
  std::vector<JitLine> lines;
  auto fields() { return std::tie(module, time, start, size, language, function, lines); }
};

// The names of the markers that --requests makes: for a request that the target served, and for one that it made.
inline constexpr std::string_view kRequestMarker = "request";
inline constexpr std::string_view kOutgoingMarker = "outgoing request";

enum class MarkerPhase : std::uint8_t { instant, interval, begin, end };

struct Marker {
  static constexpr int kKind = 11;
  ThreadId thread = 0;
  MarkerPhase phase{};
  Nanos time = 0;
  Nanos duration = 0;  // of an interval, or of an end whose begin lies in an earlier segment
  std::string name;
  std::string category;
  std::string text;
  StackId stack = 0;
  StackEnd stack_end = SKL_END_COMPLETE;
  // The rest is of a request, whose `thread` wrote the reply or, if it is outgoing, read it.
  Nanos queued = 0;           // for which it lay in the socket, from `time` on
  ThreadId first_thread = 0;  // that read it or sent it, if that is another
  std::uint64_t task = 0;     // the goroutine that `thread` ran, or 0
  auto fields() {
    return std::tie(thread, phase, time, duration, name, category, text, stack, stack_end, queued, first_thread, task);
  }
};

struct ResidentMemory {
  static constexpr int kKind = 12;
  ProcessId process = 0;
  Nanos time = 0;
  std::uint64_t bytes = 0;
  auto fields() { return std::tie(process, time, bytes); }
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

// A function of an interpreted program. It comes before the first frame in it, in every segment that has one.
struct ScriptCode {
  static constexpr int kKind = 18;
  ModuleId module = 0;
  std::uint32_t id = 0;  // unique in the module
  Language language{};
  SourceFrame function;  // with the line at which it begins
  // What a source map needs. Columns count UTF-16 units from 1, and all three are 0 if unknown.
  std::uint32_t first_column = 0;
  std::uint32_t column = 0;  // of its frames: a function has a record for each
  std::uint32_t script_length = 0;

  auto fields() { return std::tie(module, id, language, function, first_column, column, script_length); }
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

enum class WakerKind : std::uint8_t { unknown, thread, timer, disk, network, interrupt };

// One stay of a thread off the CPU, and who ended it. Its weights are recorded as Samples too.
struct Wait {
  static constexpr int kKind = 20;
  ThreadId thread = 0;
  Nanos start = 0;
  Nanos blocked = 0;   // until it was woken
  Nanos runnable = 0;  // and then until it had a CPU
  // The time that each part stands for: its length, unless it was short and only some such were kept.
  Nanos blocked_weight = 0;
  Nanos runnable_weight = 0;
  std::uint32_t skipped = 0;  // the thread's waits since its last record
  bool unfinished = false;    // the segment ended first. If the capture goes on, the rest begins where this ends.
  bool throttled = false;     // a cgroup's CPU limit kept it from running
  StackId stack = 0;
  StackEnd stack_end = SKL_END_COMPLETE;
  WakerKind waker_kind{};
  ThreadId waker = 0;  // 0 unless the waker is a thread of the recording
  StackId waker_stack = 0;
  StackEnd waker_stack_end = SKL_END_COMPLETE;
  std::string waker_name;   // of a thread outside the recording
  bool for_client = false;  // it waited to read from a connection that was accepted

  auto fields() {
    return std::tie(thread, start, blocked, runnable, blocked_weight, runnable_weight, skipped, unfinished, throttled,
                    stack, stack_end, waker_kind, waker, waker_stack, waker_stack_end, waker_name, for_client);
  }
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

// A thread's CPU time by the scheduler's exact count, since the record of this kind before for that thread.
struct RunTime {
  static constexpr int kKind = 23;
  ThreadId thread = 0;
  Nanos time = 0;
  Nanos scheduled = 0;

  auto fields() { return std::tie(thread, time, scheduled); }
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

// A sampled block, or a part of it, was freed. It may come before the block's sample, and there may be none.
struct HeapRelease {
  static constexpr int kKind = 27;
  ProcessId process = 0;
  Nanos time = 0;
  std::uint64_t block = 0;
  std::uint64_t bytes = 0;

  auto fields() { return std::tie(process, time, block, bytes); }
};

// A sampled block of an earlier segment, as it stands now. It comes before anything else about the block in this
// segment, before its process ends, and at the end of a recording that is a window of a longer capture.
struct HeapBlock {
  static constexpr int kKind = 28;
  ThreadId thread = 0;  // these are as in its Sample
  StackId stack = 0;
  StackEnd stack_end = SKL_END_COMPLETE;
  Nanos time = 0;
  std::uint32_t periods = 1;
  std::uint64_t block = 0;
  std::uint64_t bytes = 0;
  std::uint64_t bytes_left = 0;
  std::uint64_t touched = 0;  // as in HeapUse

  auto fields() { return std::tie(thread, stack, stack_end, time, periods, block, bytes, bytes_left, touched); }
};

// How much of a large mapping is in memory. Its number has SKL_HEAP_MEASURED set, and it begins with nothing.
struct HeapUse {
  static constexpr int kKind = 29;
  ProcessId process = 0;
  Nanos since = 0;  // when it was last seen to be otherwise
  Nanos time = 0;
  std::uint64_t block = 0;
  std::uint64_t touched = 0;

  auto fields() { return std::tie(process, since, time, block, touched); }
};

// From `time` on, a thread's running samples are of this goroutine, or with 0 of none.
struct TaskRun {
  static constexpr int kKind = 30;
  ThreadId thread = 0;
  Nanos time = 0;
  std::uint64_t task = 0;
  std::vector<Label> labels;  // of pprof

  auto fields() { return std::tie(thread, time, task, labels); }
};

// A goroutine or an asyncio task was suspended with this stack at each look between two times.
struct TaskWait {
  static constexpr int kKind = 31;
  ThreadId thread = 0;  // some thread of its process
  std::uint64_t task = 0;
  Nanos start = 0;
  Nanos length = 0;
  StackId stack = 0;
  StackEnd stack_end = SKL_END_COMPLETE;
  bool goes_on = false;   // from the task's last record
  bool runnable = false;  // it waited for a thread

  auto fields() { return std::tie(thread, task, start, length, stack, stack_end, goes_on, runnable); }
};

// What probes on a process's own functions can see.
enum class Watched : std::uint8_t { allocations, frees, managed };

// A time for which such probes were in place. One with the same process, kind and start replaces it.
struct HeapWatch {
  static constexpr int kKind = 36;
  ProcessId process = 0;
  Watched what{};
  Nanos start = 0;
  Nanos end = 0;  // 0: they still are, or were until the process or the capture ended
  // Of a watch of allocations that has ended:
  Nanos spent = 0;                  // what all probes took from the busiest CPU's threads
  std::uint64_t private_bytes = 0;  // that the process had in memory soon after; 0 if not known

  auto fields() { return std::tie(process, what, start, end, spent, private_bytes); }
};

// The class of a managed allocation. It comes before the first such sample of every segment.
struct HeapClass {
  static constexpr int kKind = 37;
  std::uint32_t id = 0;
  std::string name;

  auto fields() { return std::tie(id, name); }
};

using Record = std::variant<Capture, Segment, Process, Thread, Module, Frame, StackNode, Sample, Name, JitCode, Marker,
                            ResidentMemory, Loss, Pause, CollectorCost, Notice, End, ScriptCode, ScriptWalks, Wait,
                            SegmentEnd, RateChange, RunTime, InterruptCost, JoinedStacks, EventCount, HeapRelease,
                            HeapBlock, HeapUse, TaskRun, TaskWait, HeapWatch, HeapClass>;

// For std::visit: Overloaded{[](const Sample&) {...}, [](const auto&) {}}.
template <typename... Handlers>
struct Overloaded : Handlers... {
  using Handlers::operator()...;
};
template <typename... Handlers>
Overloaded(Handlers...) -> Overloaded<Handlers...>;

}  // namespace skewless::recording
