// Finds the stacks whose live bytes rise steadily.
//
// A rate is the least-squares slope of live bytes over a stretch of a process's life. That is a sum over blocks, so its
// variance is known. A cache fills and then stays level, and a scratch buffer has no slope, so a stack grows only if it
// still rises, beyond chance, in both of the last two quarters.
#pragma once

#include "read/profile/profile.h"

namespace skewless::profile {

// Sets `growth` and `grows_until` of the heap's tallies, from the blocks of the timeline.
void find_growth(Profile& profile, TimeSpan within);

}  // namespace skewless::profile
