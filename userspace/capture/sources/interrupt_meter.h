// Keeping up with what a timer interrupt costs.
#pragma once

#include <functional>

#include "core/pipeline/recorder.h"

namespace skewless::capture {

// `samples` always counts those that a timer has ever taken.
class InterruptMeter {
 public:
  // `cost` is 0 unless it has been measured already, and `measure` gives 0 if it fails.
  InterruptMeter(pipeline::Recorder& recorder, Nanos cost, std::function<Nanos()> measure)
      : recorder_(recorder), cost_(cost), measure_(std::move(measure)) {}

  // 0 until it has been measured.
  Nanos cost() const { return cost_; }
  // To take one sample in how many at first. At a high rate the interrupts alone could leave us no CPU to lower it
  // with, so they are measured now.
  std::uint32_t first_divisor(double max_overhead_percent, Nanos period);

  void start(Nanos time, std::uint64_t samples);
  // Measures and records the cost, when that is due.
  void update(Nanos time, std::uint64_t samples);
  // A segment stands alone, so it has the cost by its end.
  void end_segment(Nanos time, std::uint64_t samples);

 private:
  void measure();
  void note(Nanos time, std::uint64_t samples);

  pipeline::Recorder& recorder_;
  Nanos cost_;
  std::function<Nanos()> measure_;
  Nanos started_ = 0;
  Nanos next_measurement_ = 0;
  std::uint64_t samples_noted_ = 0;  // that an InterruptCost has covered
};

// To take one sample in how many, so that those that cost `cost` each slow a thread by no more than `percent`.
std::uint32_t divisor_within(double percent, Nanos cost, Nanos period);

}  // namespace skewless::capture
