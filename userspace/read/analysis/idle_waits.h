// Which waits are those of a thread that has nothing to do.
#pragma once

#include <vector>

#include "read/analysis/wait_causes.h"

namespace skewless::analysis {

enum class Idle : std::uint8_t {
  no,
  presumed,  // by its length alone: a thread that hangs looks the same
  yes,
};

// One for each of Profile::waits.tallies. The verdict is the same for all waits with one call path, in any thread and
// however they ended, and no filter but --from and --to changes it.
std::vector<Idle> idle_waits(const profile::Profile& profile, const std::vector<WaitCause>& causes);

}  // namespace skewless::analysis
