#pragma once

#include <functional>
#include <vector>

#include "core/recording/records.h"

namespace skewless::markers {

struct RawMarker {
  Pid pid = 0;
  Pid tid = 0;
  recording::Marker marker;    // all but `thread` and `stack`
  std::vector<Address> stack;  // return addresses, leaf first
};

// The event may be changed or moved from.
using Deliver = std::function<void(RawMarker&)>;

// What one drain did.
struct Tally {
  std::uint64_t work = 0;  // about one for a small marker
  std::uint64_t lost = 0;
  bool unfinished = false;  // markers were left for the next drain
};

}  // namespace skewless::markers
