// Spans of time, alone and in sets.
#pragma once

#include <algorithm>
#include <limits>
#include <span>
#include <vector>

#include "core/base/units.h"

namespace skewless::profile {

// From `from` up to, and without, `until`.
struct TimeSpan {
  Nanos from = std::numeric_limits<Nanos>::min();
  Nanos until = std::numeric_limits<Nanos>::max();

  bool holds(Nanos time) const { return from <= time && time < until; }
  Nanos length() const { return std::max<Nanos>(until - from, 0); }
  // The part that lies within `other`. If there is none, it has no length.
  TimeSpan within(TimeSpan other) const { return {std::max(from, other.from), std::min(until, other.until)}; }
};

// Time that lies within intervals, and the place of the longest of them in Intervals::all().
struct RankedSpan {
  Nanos from = 0;
  Nanos until = 0;
  std::uint32_t rank = 0;

  TimeSpan within(TimeSpan other) const { return other.within({from, until}); }
};

// Spans in order of time, of which none overlaps another.
class Spans {
 public:
  // They may overlap, and come in any order, until settle().
  void add(const RankedSpan& span) { spans_.push_back(span); }
  void settle();
  std::span<const RankedSpan> overlapping(TimeSpan span) const;
  const RankedSpan* at(Nanos time) const;
  Nanos length_within(TimeSpan span) const;

 private:
  std::vector<RankedSpan> spans_;
};

}  // namespace skewless::profile
