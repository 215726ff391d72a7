#pragma once

#include <deque>
#include <functional>
#include <map>

#include "read/profile/timeline.h"

namespace skewless::profile {

// Joins each end to the latest begin of the same name on the same thread.
class MarkerPairs {
 public:
  using Emit = std::function<void(recording::ThreadId, const TimedMarker&)>;
  explicit MarkerPairs(Emit emit) : emit_(std::move(emit)) {}

  void add(recording::ThreadId thread, TimedMarker marker);
  void finish();  // emits the begins that never ended

 private:
  Emit emit_;
  std::map<std::pair<recording::ThreadId, std::string>, std::deque<TimedMarker>> open_;
};

}  // namespace skewless::profile
