// Writing down what was lost, and what the collector spent.
#pragma once

#include "capture/collect/recorder.h"

namespace skewless::collect {

class Ledger {
 public:
  explicit Ledger(Recorder& recorder) : recorder_(recorder) {}

  // What came before is not counted: loading is part of starting, not of sampling.
  void start();
  void note_loss(recording::LossKind kind, Nanos since, Nanos until, std::uint64_t count);
  void note_throttles(std::span<const Nanos> times);
  void add_counter_time(Nanos time) { cost_.counters += time; }
  void add_expiry_time(Nanos time) { cost_.expiry += time; }
  void note_cost(Nanos now, std::size_t kernel_bytes);
  // Ends a segment. `taken` counts the samples that have ever been lost or due to the recorder.
  void note_taken(Nanos time, std::uint64_t taken);

 private:
  Recorder& recorder_;
  std::uint64_t taken_noted_ = 0;
  std::uint64_t peak_bytes_ = 0;
  Nanos cpu_noted_ = 0;
  recording::CollectorCost cost_;
};

}  // namespace skewless::collect
