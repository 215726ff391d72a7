// Keeping a busy hypervisor out of tests that compare samples with time. The kernel leaves stolen time out of a
// thread's CPU time, while a CPU clock runs through it and misses ticks in the longer stalls, so the two then disagree.
#pragma once

#include <vector>

#include "core/base/units.h"

namespace skewless::test {

class StolenTime {
 public:
  StolenTime();
  // Whether some CPU has lost more than this share of the time since then. If so, it says so and waits a little.
  bool spoiled(double tolerable_share) const;

 private:
  Nanos start_;
  std::vector<double> seconds_at_start_;
};

// Runs `capture` again while too much is stolen during it. What it recorded has no say in that, and the last attempt is
// judged whatever was stolen. Put every check that does not depend on time inside `capture`, so that each attempt gets
// it.
template <class Capture>
auto undisturbed(double tolerable_share, const Capture& capture) {
  for (int retake = 0; retake < 5; ++retake) {
    const StolenTime stolen;
    auto result = capture();
    if (!stolen.spoiled(tolerable_share)) return result;
  }
  return capture();
}

}  // namespace skewless::test
