// Which waits are those of a thread that has nothing to do.
#pragma once

#include <vector>

#include "read/analysis/wait_causes.h"

namespace skewless::analysis {

// One for each of Profile::waits.tallies. The verdict is the same for all waits with one call path, in any thread and
// however they ended, and no filter but --from and --to changes it.
std::vector<bool> idle_waits(const profile::Profile& profile, const std::vector<WaitCause>& causes);

}  // namespace skewless::analysis
