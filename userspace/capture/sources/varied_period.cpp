#include "capture/sources/varied_period.h"

#include <cstdlib>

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

}  // namespace skewless::capture
