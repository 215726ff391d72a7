// Which functions take more or less time, or of another event, in some runs than in others.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "read/analysis/verdict.h"
#include "read/profile/profile.h"

namespace skewless::analysis {

// An amount as sampled: its variance is what tells many light samples from a few heavy ones.
struct Sampled {
  double amount = 0;  // seconds of self or total time; or occurrences, or bytes
  double variance = 0;
};

// One recording, or one stretch of time. Both sides of a comparison number their functions alike.
struct Run {
  std::vector<Sampled> functions;
  Sampled whole;
  double usual_unit = 0;  // the amount that a sample stands for
  double seconds = 0;     // of a stretch, the time that was recorded; its amounts are rates
};
using Runs = std::span<const Run>;

// A function's own time, or that and the time of all that it calls.
enum class By : std::uint8_t { self, total };

// `places` has, for each of the profile's functions, its number among the `size` that are compared.
Run run_of(const profile::Profile& profile, std::span<const profile::FunctionId> places, std::size_t size, By by);
// Likewise for each of its stretches, scaled to a minute.
std::vector<Run> runs_of_stretches(const profile::Profile& profile, std::span<const profile::FunctionId> places,
                                   std::size_t size, By by);

struct Change {
  profile::FunctionId function = 0;
  double before = 0;  // of several runs, the trimmed mean; of stretches, the rate over all their time
  double after = 0;
  double p_value = 0;                // adjusted for the number of functions tested
  std::optional<Interval> interval;  // of `after - before`, unless each side is one run
};

struct Diff {
  std::vector<Change> changes;  // the largest first
  std::size_t tested = 0;
  Change whole;  // it has no function
  bool whole_changed = false;

  double listed_change() const;
};

// Of self time: whether the listed changes make up less than half of that of the whole.
bool is_spread_thinly(const Diff& by_self);

// Changes beyond noise that are also at least `min_percent` of the function's time before. That noise is the variation
// between runs; with one run a side, only that of sampling is known.
Diff diff(Runs before, Runs after, double min_percent, double false_alarm_rate = kFalseAlarmRate);

// Whether the whole is slower than the limit. One side at least has several runs.
Verdict judge_whole(Runs before, Runs after, double limit_percent);

// How much longer one run of an unchanged program may take than another. It cannot be learnt from those two.
struct Allowance {
  double whole = 1;
  double function = 1;  // beyond what the rest of the program does
  double share = 0;     // of the whole, which any function may gain besides, as clearing pages does where they are new
};
inline constexpr Allowance kAllowanceForTime{1.3, 1.1, 0.05};

struct Gate {
  std::optional<Change> whole;    // set if the whole is too slow; it has no function
  std::vector<Change> functions;  // those that are, the largest change first
  double detectable_percent = 0;  // a slowdown of the whole that these samples would show four times in five

  bool passes() const { return !whole && functions.empty(); }
};

// What is slower by more than `limit_percent`, beyond the allowance and sampling noise: the whole, or a function that
// has 1% of it.
Gate gate(const Run& before, const Run& after, double limit_percent, const Allowance& allowance);

}  // namespace skewless::analysis
