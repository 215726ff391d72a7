// Estimates from runs on a noisy machine, and intervals around them.
#pragma once

#include <cstddef>
#include <span>

namespace skewless::analysis {

// How often an interval misses the truth, and how likely it is, at most, that noise alone gets any function listed.
inline constexpr double kFalseAlarmRate = 0.05;

struct Interval {
  double value = 0;
  double low = 0;
  double high = 0;
  double degrees_of_freedom = 0;

  double half_width() const { return (high - low) / 2; }
  bool includes_zero() const { return low <= 0 && high >= 0; }
};

// A value whose distance from the truth, over its standard error, follows Student's t.
struct Estimate {
  double value = 0;
  double error = 0;
  double degrees_of_freedom = 0;

  Interval interval(double miss_rate = kFalseAlarmRate) const;
  // Wider: the chance that it ever misses is 5%, however often it is looked at while runs are added. It has no ends
  // below three degrees of freedom.
  Interval sequential_interval() const;
  // Two-sided, that the truth is zero.
  double p_value() const;
  // What `factor` times as many runs would give, if they were like these.
  Estimate with_more_runs(double factor) const;
};

// The estimate behind a 95% interval.
Estimate estimate_of(const Interval& interval);

// The 20% trimmed mean, with Tukey and McLaughlin's error. A single value has neither error nor degrees of freedom.
Estimate trimmed_mean(std::span<const double> values);

// The mean of at least two values, each of which counts by its weight.
Estimate weighted_mean(std::span<const double> values, std::span<const double> weights);

// Of two independent estimates, with Welch's degrees of freedom.
Estimate difference(const Estimate& before, const Estimate& after);

// From the logarithm of a ratio to a change in percent.
Interval in_percent(const Interval& log_ratio);

}  // namespace skewless::analysis
