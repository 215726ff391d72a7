// A profile's totals in each of some equal stretches of time. Counts are in periods.
#pragma once

#include <map>
#include <unordered_map>

#include "core/base/units.h"
#include "read/profile/ids.h"

namespace skewless::profile {

struct Stretching {
  Nanos edge_unix = 0;  // where one of them begins
  Nanos width = kSecond;
  bool with_total_time = false;

  // Of the stretch that holds a time.
  Nanos start_of(Nanos time_unix) const { return time_unix - ((time_unix - edge_unix) % width + width) % width; }
};

struct Weight {
  std::uint64_t periods = 0;
  double variance = 0;  // as in Tally

  void operator+=(const Weight& other) {
    periods += other.periods;
    variance += other.variance;
  }
};

struct FunctionWeights {
  Weight self;
  Weight total;
};

struct Stretch {
  Nanos recorded = 0;  // the part of it that the profile covers
  Weight whole;
  std::unordered_map<FunctionId, FunctionWeights> functions;
  std::unordered_map<ProcessId, std::uint64_t> running;
};

struct Stretches {
  Stretching stretching;
  std::map<Nanos, Stretch> by_start_unix;  // one that nothing covers is absent
  Nanos covered_until_unix = 0;
};

}  // namespace skewless::profile
