// Writing down what was lost, and what the collector spent.
#pragma once

#include "collect/recorder.h"
#include "kernel/sampler.h"
#include "kernel/task_events.h"

namespace skewless::collect {

class Ledger {
 public:
  Ledger(Recorder& recorder, const kernel::Sampler& sampler);

  // What came before is not counted: loading is part of starting, not of sampling.
  void start();
  // Losses between two drains.
  void note_losses(Nanos since, Nanos until, const kernel::TaskEvents::Batch& batch);
  void note_loss(recording::LossKind kind, Nanos since, Nanos until, std::uint64_t count);
  void add_counter_time(Nanos time) { cost_.counters += time; }
  void add_expiry_time(Nanos time) { cost_.expiry += time; }
  void note_cost(Nanos now);
  // Ends a segment. `delivered` counts the samples that have ever been due to the recorder, by the kernel's numbers.
  void note_taken(Nanos time, std::uint64_t delivered);

  // By the kernel's counts, since start().
  std::uint64_t taken() const;
  std::uint64_t lost() const { return lost_; }

 private:
  std::uint64_t taken_ever() const;

  Recorder& recorder_;
  const kernel::Sampler& sampler_;
  std::vector<skl_counters> noted_;
  std::uint64_t taken_before_ = 0;
  std::uint64_t lost_ = 0;
  std::uint64_t process_events_lost_ = 0;
  std::uint64_t taken_noted_ = 0;
  std::uint64_t peak_bytes_ = 0;
  Nanos cpu_noted_ = 0;
  recording::CollectorCost cost_;
};

}  // namespace skewless::collect
