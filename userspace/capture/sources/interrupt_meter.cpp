#include "capture/sources/interrupt_meter.h"

#include <algorithm>

#include "abi/budget.h"

namespace skewless::capture {
namespace {

// No machine that we know takes longer over an interrupt and a common walk.
constexpr Nanos kCostliestSample = 50 * kMicrosecond;
constexpr Nanos kLongestSampleInterval = kSecond;

// In a virtual machine the interrupt's cost drifts by half within seconds. So it is measured again and again: each time
// that the capture has doubled in age, within these bounds. Short commands are not disturbed for it.
constexpr Nanos kFirstMeasurement = 150 * kMillisecond;
constexpr Nanos kLongestWithoutMeasurement = 4 * kSecond;

}  // namespace

std::uint32_t divisor_within(double percent, Nanos cost, Nanos period) {
  const double interval = static_cast<double>(cost) * (100 + percent) / percent;
  const Nanos most_periods = std::max<Nanos>(kLongestSampleInterval / period, 1);
  return static_cast<std::uint32_t>(std::min<Nanos>(skl_divisor(interval, static_cast<double>(period)), most_periods));
}

void InterruptMeter::measure() {
  if (const Nanos cost = measure_()) cost_ = cost;
}

std::uint32_t InterruptMeter::first_divisor(double max_overhead_percent, Nanos period) {
  if (divisor_within(max_overhead_percent, kCostliestSample, period) == 1) return 1;
  if (cost_ == 0) measure();
  // A walk usually costs less than its interrupt does.
  return divisor_within(max_overhead_percent, cost_ != 0 ? cost_ * 5 / 4 : kCostliestSample, period);
}

void InterruptMeter::start(Nanos time, std::uint64_t samples) {
  started_ = time;
  next_measurement_ = time + kFirstMeasurement;
  samples_noted_ = samples;
}

void InterruptMeter::note(Nanos time, std::uint64_t samples) {
  if (cost_ == 0 || samples == samples_noted_) return;
  recorder_.add(recording::InterruptCost{time, cost_, samples - std::exchange(samples_noted_, samples)});
}

void InterruptMeter::update(Nanos time, std::uint64_t samples) {
  if (time < next_measurement_ || samples == samples_noted_) return;
  measure();
  note(time, samples);
  next_measurement_ = time + std::clamp(time - started_, kFirstMeasurement, kLongestWithoutMeasurement);
}

void InterruptMeter::end_segment(Nanos time, std::uint64_t samples) {
  if (cost_ == 0 && samples != samples_noted_) measure();
  note(time, samples);
}

}  // namespace skewless::capture
