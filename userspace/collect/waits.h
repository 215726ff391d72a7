// Joining a thread's waits to the stacks that it sent when it left the CPU. See bpf/waits.h.
#pragma once

#include <array>
#include <unordered_map>

#include "abi/ring.h"
#include "collect/kernel_frames.h"
#include "collect/recorder.h"
#include "kernel/sampler.h"

namespace skewless::collect {

class Waits {
 public:
  Waits(kernel::Sampler& sampler, Recorder& recorder, Nanos period)
      : recorder_(recorder),
        period_(period),
        trimmer_(sampler, [](std::string_view name) { return name == "__schedule"; }) {}

  // Every stack that is not a sample of a running thread. `sample` has its end, its time and its cost.
  void set_stack(const std::shared_ptr<process::Thread>& thread, const skl_sample& header, recording::Sample sample,
                 StackView stack);
  void ended(const process::Thread& thread, const skl_wait& wait);
  // Records the waits that go on at `time`, up to then.
  void record_unfinished(const kernel::Sampler& sampler, Nanos time);
  void forget(const process::Thread& thread) { waiters_.erase(thread.id); }
  void forget_all() { waiters_.clear(); }

 private:
  struct Slot {
    recording::Sample sample;
    StackCopy stack;
  };
  struct Waiter {
    std::shared_ptr<process::Thread> thread;
    std::array<Slot, SKL_WAIT_SLOTS> slots;
    Nanos recorded_until = 0;
  };
  void record(Waiter& waiter, unsigned slot, Nanos since, Nanos until, Nanos cost);

  Recorder& recorder_;
  Nanos period_;
  TracepointTrimmer trimmer_;
  std::unordered_map<std::uint32_t, Waiter> waiters_;  // by thread id
};

}  // namespace skewless::collect
