#pragma once

#include <algorithm>
#include <cstdint>
#include <unordered_map>

#include "core/base/units.h"

namespace skewless::profile {

// The count, sum and range of some durations. With none, everything is 0.
class Extremes {
 public:
  void add(Nanos duration) {
    min_ = count_++ == 0 ? duration : std::min(min_, duration);
    max_ = std::max(max_, duration);
    total_ += static_cast<double>(duration);
  }

  void operator+=(const Extremes& other) {
    if (other.count_ == 0) return;
    min_ = count_ == 0 ? other.min_ : std::min(min_, other.min_);
    max_ = std::max(max_, other.max_);
    count_ += other.count_;
    total_ += other.total_;
  }

  std::uint64_t count() const { return count_; }
  double total() const { return total_; }  // in nanoseconds, like mean()
  double mean() const { return count_ == 0 ? 0 : total_ / static_cast<double>(count_); }
  Nanos min() const { return min_; }
  Nanos max() const { return max_; }

 private:
  std::uint64_t count_ = 0;
  double total_ = 0;
  Nanos min_ = 0, max_ = 0;
};

// Any number of durations in bounded memory. Everything is exact but the percentiles, which are at most 0.1% too high.
class Distribution : public Extremes {
 public:
  void add(Nanos duration);
  void operator+=(const Distribution& other);
  Nanos percentile(unsigned percent) const;  // by nearest rank

 private:
  struct Bucket {
    std::uint64_t count = 0;
    Nanos max = 0;
  };
  std::unordered_map<Nanos, Bucket> buckets_;  // by their lower bound
};

}  // namespace skewless::profile
