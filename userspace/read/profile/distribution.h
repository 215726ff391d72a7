#pragma once

#include <cstdint>
#include <map>

#include "core/base/units.h"

namespace skewless::profile {

// Any number of durations in bounded memory. Everything is exact but the percentiles, which are at most 0.1% too high.
// With no durations, everything is 0.
class Distribution {
 public:
  void add(Nanos duration);

  std::uint64_t count() const { return count_; }
  double total() const { return total_; }  // in nanoseconds, like mean()
  double mean() const { return count_ == 0 ? 0 : total_ / static_cast<double>(count_); }
  Nanos min() const { return min_; }
  Nanos max() const { return percentile(100); }
  Nanos percentile(unsigned percent) const;  // by nearest rank

 private:
  struct Bucket {
    std::uint64_t count = 0;
    Nanos max = 0;
  };
  std::map<Nanos, Bucket> buckets_;  // by their lower bound
  std::uint64_t count_ = 0;
  double total_ = 0;
  Nanos min_ = 0;
};

}  // namespace skewless::profile
