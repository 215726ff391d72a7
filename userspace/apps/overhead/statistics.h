// Intervals that keep their coverage on a noisy machine. docs/overhead.md explains the method.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "read/analysis/intervals.h"

namespace skewless::overhead {

using analysis::Interval;

// How the number of rounds was chosen.
enum class Stopping : unsigned char { fixed, at_precision };
inline constexpr std::size_t kFewestRounds = 2;
inline constexpr std::size_t kFewestRoundsForPrecision = 10;

// The 20% trimmed mean of at least two values, with Tukey and McLaughlin's interval.
Interval trimmed_mean(std::span<const double> values, Stopping stopping = Stopping::fixed);

// A measure of the baseline and of one configuration, round by round.
struct Pairs {
  std::vector<double> baseline;
  std::vector<double> profiled;
};

// How much larger `profiled` is, in percent of the baseline. Nothing if that would be a percentage of zero.
std::optional<Interval> percent_change(const Pairs& pairs, Stopping stopping);
// How much larger it is, in the measure's own unit.
Interval absolute_change(const Pairs& pairs, Stopping stopping);

// Whether the interval of percent_change(pairs, Stopping::at_precision) may be called as narrow as +-`percent`.
bool is_precise(const Pairs& pairs, double percent);

// The change between two independent measurements, with Welch's degrees of freedom.
Interval change_between(const Interval& before, const Interval& after);

// The rounds after which an interval around the same value would leave out zero; nothing if they are past all reason.
std::optional<std::size_t> rounds_to_settle(const Interval& interval, std::size_t rounds);

// How far the later half of the values lies from the earlier, in percent, if that is clearly more than their noise.
std::optional<double> drift_percent(std::span<const double> values);

// How many values lie far from the rest.
std::size_t count_outliers(std::span<const double> values);

double median(std::vector<double> values);  // of none, 0

}  // namespace skewless::overhead
