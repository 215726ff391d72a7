// Finds the stacks whose live bytes rise steadily.
//
// A rate is the least-squares slope of live bytes over a stretch of a process's life. That is a sum over blocks, so its
// variance is known. A cache fills and then stays level, and a scratch buffer has no slope, so a stack grows only if it
// still rises, beyond chance, in both of the last two quarters.
#pragma once

#include <span>

#include "read/profile/catalog.h"
#include "read/profile/profile.h"

namespace skewless::profile {

// Sets `growth`, `grows_until` and `judged` of the heap's tallies, from the blocks of the timeline.
void find_growth(const Catalog& catalog, TimeSpan within, Profile& profile);

// The rates of processes that follow one another must not add up. So each becomes its share of the mean over all the
// time in which its stack grows.
void average_successors(std::span<HeapTally> tallies);

}  // namespace skewless::profile
