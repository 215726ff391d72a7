// Which request an event loop did something for. Nothing ties the two together, so only their times tell.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "read/analysis/call_sites.h"
#include "read/analysis/serving_thread.h"

namespace skewless::analysis {

// The outgoing requests. `servers` is by thread. A call that was made in the background, or that nobody waited for,
// goes to no request.
using CallsByRequest = std::unordered_map<const profile::Interval*, std::vector<const profile::Interval*>>;
CallsByRequest calls_by_request(const profile::Profile& profile, const std::vector<ServingThread>& servers);

// The work of slow requests that compute in short turns, between which their event loop serves others. It is known by
// running far more while such a request is open than at other times.
using YieldingWork = std::unordered_set<const profile::TimedRun*>;
YieldingWork find_yielding_work(const profile::Profile& profile, CallSites& sites,
                                const std::vector<ServingThread>& servers);

struct TaskShare {
  std::uint32_t tally = 0;
  double share = 0;  // of the task's waits within the request
};

// A request's asyncio task is taken to be one that was suspended for much the same time. `waits` are those of all the
// tasks of the request's process, by their ends. Empty if no task matches.
std::vector<TaskShare> awaiting_task(const profile::Profile& profile, CallSites& sites,
                                     const std::vector<const profile::TimedTaskWait*>& waits,
                                     const profile::Interval& request);

}  // namespace skewless::analysis
