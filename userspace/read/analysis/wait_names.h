// What the names of the functions around a wait say about its purpose. The kernel cannot tell: one futex or poll
// serves every kind of lock, queue and connection, and a wait that never ends has no waker to go by.
#pragma once

#include <optional>

#include "read/analysis/wait_causes.h"

namespace skewless::analysis {

// How many callers the site needs to have. PostgreSQL names its lock six calls above the one that waits.
inline constexpr std::size_t kCallersThatNameAWait = 7;

struct WaitNames {
  bool mutex = false;                       // if it waits on a futex, that is a mutex
  bool join = false;                        // likewise, a thread's end
  std::optional<profile::FunctionId> lock;  // the user's outermost function that is named for taking a lock
  bool result = false;                      // it waits for a reply, a future, or room in a queue
  bool output = false;                      // if it polls or is on a socket, it is writing or committing
  bool pause = false;                       // if it polls, that is its way to sleep
  bool client = false;                      // it waits for a client
};

WaitNames wait_names(const profile::Profile& profile, const CallSites::Site& site);

// What a goroutine or an asyncio task is suspended for, by the runtime's frames at the top of its stack. Sets the kind,
// what is awaited, and whether the place is where the task gets its work.
void explain_task_wait(const profile::Profile& profile, const profile::WaitTally& tally, const CallSites::Site& site,
                       WaitCause& cause);

Idle is_task_idle(const profile::WaitTally& tally, const WaitCause& cause);

// Whether a thread's wait only stands in for those of its tasks, as that of Go's scheduler does, or a task's for that
// of its thread in a system call. `has_tasks` tells whether the thread's program has any waits of tasks.
bool is_stand_in(const profile::Profile& profile, const profile::WaitTally& tally, const WaitCause& cause,
                 bool has_tasks);

}  // namespace skewless::analysis
