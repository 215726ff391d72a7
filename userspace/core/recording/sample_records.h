// Records of stacks, and of the samples, markers and waits that have them.
// `kKind` and the order in `fields()` are the format: see records.h.
#pragma once

#include "core/recording/record_fields.h"

namespace skewless::recording {

// The stack `caller` with `frame` on top. User frames come first, then kernel frames.
struct StackNode {
  static constexpr int kKind = 7;
  StackId caller = 0;
  FrameId frame = 0;
};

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
  Nanos reply_queued = 0;     // for which an outgoing one's reply lay in the socket, from the end on
  auto fields() {
    return std::tie(thread, phase, time, duration, name, category, text, stack, stack_end, queued, first_thread, task,
                    reply_queued);
  }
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

}  // namespace skewless::recording
