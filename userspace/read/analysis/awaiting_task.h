// Nothing ties a request to its asyncio task, but a task that was suspended for much the same time is taken to be it.
#pragma once

#include "read/analysis/call_sites.h"
#include "read/profile/intervals.h"

namespace skewless::analysis {

struct TaskShare {
  std::uint32_t tally = 0;
  double share = 0;  // of the task's waits within the request
};

// `waits` are those of all the tasks of the request's process, by their ends. Empty if no task matches.
std::vector<TaskShare> awaiting_task(const profile::Profile& profile, CallSites& sites,
                                     const std::vector<const profile::TimedTaskWait*>& waits,
                                     const profile::Interval& request);

}  // namespace skewless::analysis
