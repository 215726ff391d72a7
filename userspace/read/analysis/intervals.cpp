#include "read/analysis/intervals.h"

#include <algorithm>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>
#include <limits>
#include <numeric>
#include <vector>

namespace skewless::analysis {
namespace {

auto students_t(double degrees_of_freedom) {
  using Policy = boost::math::policies::policy<boost::math::policies::promote_double<false>>;
  return boost::math::students_t_distribution<double, Policy>(degrees_of_freedom);
}

double errors_in_half_width(double degrees_of_freedom, double miss_rate) {
  return quantile(students_t(degrees_of_freedom), 1 - miss_rate / 2);
}

Interval around(const Estimate& estimate, double half_width) {
  return {estimate.value, estimate.value - half_width, estimate.value + half_width, estimate.degrees_of_freedom};
}

double mean_of_values(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

}  // namespace

Interval Estimate::interval(double miss_rate) const {
  return around(*this, error * errors_in_half_width(degrees_of_freedom, miss_rate));
}

// Lai's confidence sequence. Take the likelihood of the t statistic if the truth were elsewhere, averaged over a normal
// distribution of distances, to its likelihood as it is. That ratio is a martingale, so it ever reaches 20 with a
// chance of 1 in 20. This solves for the t at which it does.
Interval Estimate::sequential_interval() const {
  // The distances have a spread of two standard deviations of one run, which lets a clear case end early.
  constexpr double kPrecisionOfDistances = 0.25;
  // The t of a trimmed mean is only nearly Student's. In simulations, aiming at this misses less than 5%.
  constexpr double kMissRate = 0.035;
  const double runs = degrees_of_freedom + 1;
  const double shrinkage = kPrecisionOfDistances / (runs + kPrecisionOfDistances);
  const double bar = std::pow(kMissRate * std::sqrt(shrinkage), -2 / runs);
  if (bar * shrinkage >= 1) return around(*this, std::numeric_limits<double>::infinity());
  return around(*this, error * std::sqrt(degrees_of_freedom * (bar - 1) / (1 - bar * shrinkage)));
}

double Estimate::p_value() const {
  if (error == 0) return value == 0 ? 1 : 0;
  return 2 * cdf(students_t(degrees_of_freedom), -std::abs(value) / error);
}

Estimate Estimate::with_more_runs(double factor) const {
  return {value, error / std::sqrt(factor), degrees_of_freedom * factor};
}

Estimate estimate_of(const Interval& interval) {
  return {interval.value, interval.half_width() / errors_in_half_width(interval.degrees_of_freedom, kFalseAlarmRate),
          interval.degrees_of_freedom};
}

Estimate trimmed_mean(std::span<const double> values) {
  if (values.size() == 1) return {values.front()};
  std::vector<double> sorted(values.begin(), values.end());
  std::ranges::sort(sorted);
  const std::size_t cut = sorted.size() / 5;
  const auto middle = std::span(sorted).subspan(cut, sorted.size() - 2 * cut);
  const auto kept = static_cast<double>(middle.size());

  for (double& value : sorted) value = std::clamp(value, middle.front(), middle.back());
  const double winsorized_mean = mean_of_values(sorted);
  double squares = 0;
  for (const double value : sorted) squares += (value - winsorized_mean) * (value - winsorized_mean);
  return {mean_of_values(middle), std::sqrt(squares / kept / (kept - 1)), kept - 1};
}

Estimate weighted_mean(std::span<const double> values, std::span<const double> weights) {
  const double all = std::accumulate(weights.begin(), weights.end(), 0.0);
  const double mean = std::inner_product(values.begin(), values.end(), weights.begin(), 0.0) / all;
  // Kish's effective number of values.
  const double count = all * all / std::inner_product(weights.begin(), weights.end(), weights.begin(), 0.0);
  double squares = 0;
  for (std::size_t i = 0; i < values.size(); ++i) squares += std::pow(weights[i] / all * (values[i] - mean), 2);
  return {mean, std::sqrt(squares * count / (count - 1)), count - 1};
}

Estimate difference(const Estimate& before, const Estimate& after) {
  double variance = 0;
  double weight = 0;
  for (const Estimate* each : {&before, &after}) {
    variance += each->error * each->error;
    weight += std::pow(each->error, 4) / each->degrees_of_freedom;
  }
  return {after.value - before.value, std::sqrt(variance), weight > 0 ? variance * variance / weight : 1};
}

Interval in_percent(const Interval& log_ratio) {
  return {100 * std::expm1(log_ratio.value), 100 * std::expm1(log_ratio.low), 100 * std::expm1(log_ratio.high),
          log_ratio.degrees_of_freedom};
}

}  // namespace skewless::analysis
