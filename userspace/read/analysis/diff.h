// Which functions take more or less time, or of another event, in one profile than in another.
#pragma once

#include <optional>
#include <vector>

#include "read/analysis/matching.h"

namespace skewless::analysis {

struct Change {
  profile::FunctionId function = 0;  // in the Matching
  double before = 0;                 // seconds of self or total time; or occurrences, or bytes
  double after = 0;
  double p_value = 0;  // adjusted for the number of functions tested
};

struct Diff {
  std::vector<Change> changes;  // the largest first
  std::size_t tested = 0;
  std::optional<Change> whole;  // if it changed too; it has no function
};

// Of self time: whether the listed changes make up less than half of that of the whole.
bool is_spread_thinly(const Diff& by_self);

// How likely it is, at most, that sampling noise alone gets any function listed.
inline constexpr double kFalseAlarmRate = 0.05;

// A function's own time, or that and the time of all that it calls.
enum class By : std::uint8_t { self, total };

// Changes beyond sampling noise that are also at least `min_percent` of the function's time before.
Diff diff(const profile::Profile& before, const profile::Profile& after, const Matching& matching, double min_percent,
          By by);

struct Gate {
  std::optional<Change> whole;    // set if the whole is too slow; it has no function
  std::vector<Change> functions;  // those that are, the largest change first
  double detectable_percent = 0;  // a slowdown of the whole that these samples would show four times in five

  bool passes() const { return !whole && functions.empty(); }
};

// What is slower by more than `limit_percent`, beyond sampling noise: the whole, or a function that has 1% of it.
Gate gate(const profile::Profile& before, const profile::Profile& after, const Matching& matching, double limit_percent,
          By by);

}  // namespace skewless::analysis
