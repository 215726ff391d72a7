#include "capture/sources/varied_period.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace skewless::capture {
namespace {

// The benchmarks tell each profiler's interrupts by their period.
bool is_period_fixed() {
  static const bool is_fixed = std::getenv("SKEWLESS_FIXED_PERIOD") != nullptr;
  return is_fixed;
}

}  // namespace

VariedPeriod::VariedPeriod(Nanos mean, Nanos time, unsigned seed) : mean_(mean), since_(time), random_(seed) {
  draw(std::bernoulli_distribution()(random_));
}

void VariedPeriod::draw(bool shorter) {
  const Nanos offset = std::uniform_int_distribution<Nanos>(mean_ * 3 / 100, mean_ * 9 / 100)(random_);
  period_ = is_period_fixed() ? mean_ : shorter ? mean_ - offset : mean_ + offset;
}

bool VariedPeriod::redraw(Nanos time) {
  // The kernel drops the part of a period that has passed, which must stay small beside the least offset.
  constexpr Nanos kFewestTicks = 48;
  const Nanos ticks = (time - since_) / period_;
  if (ticks < kFewestTicks || is_period_fixed()) return false;
  behind_ += time - since_ - ticks * mean_;
  since_ = time;
  draw(behind_ > 0);
  return true;
}

std::vector<Nanos> TimerSplit::periods(Nanos interval) const {
  // A slow clock is redrawn after few ticks, and so needs few others.
  const Nanos clocks = is_split_ ? std::clamp<Nanos>(40 * kMillisecond / interval, 1, 8) : 1;
  // They start together, so their rates differ: from half to one and a half times an even share.
  std::vector<Nanos> means(static_cast<std::size_t>(clocks));
  Nanos share = clocks - 1;
  for (Nanos& mean : means) mean = interval * 2 * clocks * clocks / (share += 2);
  return means;
}

bool TimerSplit::update(std::uint64_t samples, std::uint64_t after_switch) {
  // Joining drops the periods that have begun, which is four ticks.
  constexpr std::uint64_t kFewestToSplit = 3, kFewestToJoin = 256;
  if (samples - samples_ < (is_split_ ? kFewestToJoin : kFewestToSplit) || is_period_fixed()) return false;
  const std::uint64_t bursts = after_switch - std::exchange(after_switch_, after_switch);
  const bool are_short = samples - std::exchange(samples_, samples) < bursts * (is_split_ ? 6 : 3);
  return std::exchange(is_split_, are_short) != are_short;
}

}  // namespace skewless::capture
