// The work of slow requests that compute in short turns, between which their event loop serves others. It is known by
// running far more while such a request is open than at other times.
#pragma once

#include <unordered_set>

#include "read/analysis/call_sites.h"
#include "read/analysis/serving_thread.h"

namespace skewless::analysis {

using YieldingWork = std::unordered_set<const profile::TimedRun*>;

// `servers` is by thread.
YieldingWork find_yielding_work(const profile::Profile& profile, CallSites& sites,
                                const std::vector<ServingThread>& servers);

}  // namespace skewless::analysis
