// The requests that one thread ended, and which of them it worked for at a given time.
#pragma once

#include <vector>

#include "read/profile/intervals.h"
#include "read/profile/profile.h"

namespace skewless::analysis {

// Whether the stack of its reply shows that one of Node's timers ran.
bool is_resumed_by_timer(const profile::Profile& profile, const profile::Interval& request);

struct ServingThread {
  struct Event {
    Nanos time;
    const profile::Interval* interval;
    bool is_end;
  };
  struct Stretch {
    const profile::Interval* owner;
    Nanos length;
    bool is_whole_request = false;  // from its read to its end
  };

  // They may come in any order, until settle().
  void add(const profile::Interval& interval);
  void settle();

  // Of those that cover the span. Nothing in an event loop tells whose work something is, but what takes long can only
  // belong to a request that takes as long.
  const profile::Interval* shortest_around(profile::TimeSpan span) const;
  // Whether a later one was both read and answered before this one ended, which shows that the thread was free.
  bool overtook(const profile::Interval& interval) const;
  // The time between two events. Work follows the read of its request, or else leads to its reply.
  Stretch stretch_at(Nanos time) const;
  // Whether the first event after `time` is the end of this one.
  bool ends_next(const profile::Interval& interval, Nanos time) const;

  std::vector<Event> events;                        // their reads and ends, in order
  std::vector<const profile::Interval*> intervals;  // by their start
  std::vector<Nanos> latest_end;                    // of those so far
  bool is_event_loop = false;
  bool blocks_for_replies = false;
};

}  // namespace skewless::analysis
