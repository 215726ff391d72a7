// What a goroutine or an asyncio task is suspended for, by the runtime's frames at the top of its stack.
#pragma once

#include "read/analysis/wait_causes.h"

namespace skewless::analysis {

// Sets the kind, what is awaited, and whether the place is where the task gets its work.
void explain_task_wait(const profile::Profile& profile, const profile::WaitTally& tally, const CallSites::Site& site,
                       WaitCause& cause);

Idle is_task_idle(const profile::WaitTally& tally, const WaitCause& cause);

// Whether a thread's wait only stands in for those of its tasks, as that of Go's scheduler does, or a task's for that
// of its thread in a system call. `has_tasks` tells whether the thread's program has any waits of tasks.
bool is_stand_in(const profile::Profile& profile, const profile::WaitTally& tally, const WaitCause& cause,
                 bool has_tasks);

}  // namespace skewless::analysis
