// What a probe costs on this machine, which no program can time from within the kernel.
#pragma once

#include "core/base/fd.h"
#include "core/base/units.h"

#include <vector>

namespace skewless::capture {

struct TrapCost {
  // These are on the high side, for when it cannot be measured.
  Nanos emulated = kMicrosecond;
  Nanos stepped = 3 * kMicrosecond;
  std::vector<Fd> links;  // of the measurement. Closing them takes far longer than it did.
};

// Runs `program` at probes on a function of our own, for a millisecond or two.
TrapCost measure_trap_cost(int program);

}  // namespace skewless::capture
