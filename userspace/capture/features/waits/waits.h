// Joining each wait to its thread's stack and to its waker's, and recording it. See bpf/sources/waits.h.
#pragma once

#include <array>
#include <deque>
#include <map>
#include <unordered_map>

#include "capture/features/waits/wait_programs.h"
#include "capture/features/waits/wakers.h"
#include "capture/sources/bpf/kernel_frames.h"
#include "capture/sources/bpf/ring_reader.h"

namespace skewless::capture {

struct OpenWait {
  std::shared_ptr<process::Thread> thread;
  skl_wait wait;
};

// A thread's own stacks come before its wait. The waker's may come later, if it had to wait for a table.
class Waits {
 public:
  // For a stack that the collector read by itself.
  static constexpr std::uint8_t kReadSlot = SKL_WAIT_SLOTS;

  Waits(pipeline::Pipeline& pipeline, RingReader& ring, Nanos period);

  bool lacks_stack(const OpenWait& open) const;
  // The next stack in kReadSlot is that of this wait.
  void expect_read_stack(const std::shared_ptr<process::Thread>& thread, const Sleeper& sleeper);
  // As a segment ends: records these waits up to `time`, and those whose waker's stack has yet to come.
  void record_unfinished(const std::vector<OpenWait>& open_waits, Nanos time);
  void forget(const process::Thread& thread) { waiters_.erase(thread.id); }
  void forget_all();
  // Waits whose stack found no room in the ring, since the last call.
  std::uint64_t take_lost() { return std::exchange(lost_, 0); }

 private:
  struct Stack {
    __u64 time = 0;  // by which a wait names it
    recording::StackEnd end = SKL_END_COMPLETE;
    pipeline::StackCopy frames;
  };
  struct Waker {
    recording::WakerKind kind{};
    std::shared_ptr<process::Thread> thread;
    Stack stack;
  };
  struct Waiter {
    std::array<Stack, kReadSlot + 1> slots;
    __u64 last_ended = 0;                        // when that wait began
    std::deque<std::pair<__u64, Nanos>> pieces;  // of waits that outlasted a segment: their start, and how far recorded
    std::optional<std::array<Nanos, 2>> unsampled;  // blocked and runnable time that has yet to fill a period
    Nanos cost = 0;                                 // that no sample carries yet
  };
  struct Unwoken {
    OpenWait ended;
    Stack stack;
  };
  using WakerKey = std::pair<__u64, __u32>;  // time and tid

  void set_stack(FinishedStack& finished);
  void set_waker_stack(FinishedStack& finished);
  void add(const skl_wait& wait);
  void ended(const std::shared_ptr<process::Thread>& thread, const skl_wait& wait);
  const Stack* find_stack(const process::Thread& thread, const skl_wait& wait) const;
  void add_waker(const WakerKey& key, Waker waker);
  // Up to the time in the wait's header.
  void record(const process::Thread& thread, const skl_wait& wait, const Stack& stack, const Waker* waker,
              bool unfinished);
  void record_samples(const process::Thread& thread, const recording::Wait& wait, std::uint32_t cpu,
                      pipeline::StackView stack);

  pipeline::Pipeline& pipeline_;
  pipeline::Recorder& recorder_ = pipeline_.recorder;
  Nanos period_;
  TracepointTrimmer switch_trimmer_, waking_trimmer_;
  WakerKinds waker_kinds_;
  std::unordered_map<std::uint32_t, Waiter> waiters_;  // by thread id
  std::map<WakerKey, Waker> wakers_;                   // whose wait has yet to come
  std::map<WakerKey, Unwoken> without_waker_;
  std::uint64_t lost_ = 0;
};

}  // namespace skewless::capture
