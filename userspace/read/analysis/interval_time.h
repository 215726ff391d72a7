// Where the time of the slowest requests went, beside that of typical ones. docs/reference/requests.md gives the rules.
#pragma once

#include "read/analysis/wait_sites.h"
#include "read/profile/intervals.h"

namespace skewless::analysis {

enum class Activity : std::uint8_t {
  running,
  waiting,
  behind_running,  // its thread did other work
  behind_waiting,
  in_socket,
  for_thread,  // it had been read
  for_cpu,
  throttled,
  for_reply,    // to an outgoing request
  awaiting,     // something that no thread waited for, while its event loop went on
  until_timer,  // likewise, and a timer ended it
  unmounted,    // a virtual thread, whose carrier was idle
  unsampled,
  unread,  // outside the recording, or --from and --to
};
// "running", "waiting", "queued" or "unknown".
std::string_view state_of(Activity activity);

// Where the user's code wrote the replies to requests that had been put aside.
struct Replier {
  profile::SourceLine place;
  std::optional<profile::FunctionId> caller;
  double share = 0;  // of the use's time
};

struct TimeUse {
  Activity activity{};
  std::optional<profile::SourceLine> place;  // for running, the function's line that has the most
  std::optional<profile::FunctionId> under;  // as in WaitCause
  std::vector<profile::FunctionId> callers;  // likewise
  std::optional<WaitKind> kind;
  std::string peer;                // whose reply it awaited
  double slow_ns = 0;              // in the mean slow interval
  double typical_ns = 0;           // in the mean one of the middle half
  std::size_t intervals = 0;       // the slow ones that have any
  std::vector<Waker> wakers;       // the chief one first; the times are as in `slow_ns`
  std::vector<Replier> repliers;   // the chief one first
  double share_without_reply = 0;  // of the time that could have a replier, but whose replies have no stack
  bool is_inferred = false;        // some of it is taken to be these intervals' from times alone

  double extra_ns() const { return slow_ns - typical_ns; }
};

struct IntervalTime {
  double slow_ns = 0;  // mean durations
  double typical_ns = 0;
  std::vector<TimeUse> uses;           // by their extra time
  std::vector<std::size_t> chief_use;  // for each slow interval, the one that gave it the most extra time
};

// The profile must have been loaded with Filters::slowest, and have some such interval.
IntervalTime interval_time(const profile::Profile& profile);

}  // namespace skewless::analysis
