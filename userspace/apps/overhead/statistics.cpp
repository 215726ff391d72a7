#include "apps/overhead/statistics.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace skewless::overhead {
namespace {

// Stopping as soon as an interval is narrow favours data that happen to lie close together, which alone takes the
// coverage down to 91%. Two things restore it: is_precise() also asks the first half of the rounds, and an interval
// that could have stopped earlier is wider by this over the root of its rounds. Simulation chose the figure.
constexpr double kSequentialWidening = 0.45;

constexpr double kMostRoundsWorthNaming = 100'000;
constexpr double kLeastDriftPercent = 2;
constexpr double kOutlierDeviations = 3.5 * 1.4826;  // Iglewicz and Hoaglin's limit, in median absolute deviations
constexpr double kLeastOutlierShare = 0.1;

double mean_of(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

template <typename Combine>
std::vector<double> each_round(const Pairs& pairs, Combine combine) {
  std::vector<double> combined(pairs.baseline.size());
  std::ranges::transform(pairs.profiled, pairs.baseline, combined.begin(), combine);
  return combined;
}

}  // namespace

Interval trimmed_mean(std::span<const double> values, Stopping stopping) {
  analysis::Estimate mean = analysis::trimmed_mean(values);
  if (stopping == Stopping::at_precision && values.size() > kFewestRoundsForPrecision)
    mean.error *= 1 + kSequentialWidening / std::sqrt(static_cast<double>(values.size()));
  return mean.interval();
}

Interval absolute_change(const Pairs& pairs, Stopping stopping) {
  return trimmed_mean(each_round(pairs, std::minus{}), stopping);
}

std::optional<Interval> percent_change(const Pairs& pairs, Stopping stopping) {
  // The shuffled order makes the noise in a round's log ratio symmetric, however skewed it is in each run.
  if (std::ranges::min(pairs.baseline) > 0 && std::ranges::min(pairs.profiled) > 0) {
    const auto logs = each_round(pairs, [](double profiled, double baseline) { return std::log(profiled / baseline); });
    return in_percent(trimmed_mean(logs, stopping));
  }
  const Interval change = absolute_change(pairs, stopping);
  if (pairs.baseline == pairs.profiled) return change;
  const double whole = std::abs(mean_of(pairs.baseline));
  if (whole == 0) return std::nullopt;
  return Interval{100 * change.value / whole, 100 * change.low / whole, 100 * change.high / whole,
                  change.degrees_of_freedom};
}

bool is_precise(const Pairs& pairs, double percent) {
  if (pairs.baseline.size() < kFewestRoundsForPrecision) return false;
  const auto whole = percent_change(pairs, Stopping::at_precision);
  if (whole && whole->half_width() > percent) return false;
  Pairs earlier = pairs;
  earlier.baseline.resize(pairs.baseline.size() / 2);
  earlier.profiled.resize(pairs.baseline.size() / 2);
  const auto half = percent_change(earlier, Stopping::fixed);
  return !half || half->half_width() / std::sqrt(2.0) <= percent;
}

Interval change_between(const Interval& before, const Interval& after) {
  return difference(estimate_of(before), estimate_of(after)).interval();
}

std::optional<std::size_t> rounds_to_settle(const Interval& interval, std::size_t rounds) {
  const auto done = static_cast<double>(rounds);
  const analysis::Estimate estimate = estimate_of(interval);
  for (double more = done + 1; more <= kMostRoundsWorthNaming; more = std::ceil(more * 1.05))
    if (!estimate.with_more_runs(more / done).interval().includes_zero()) return static_cast<std::size_t>(more);
  return std::nullopt;
}

std::optional<double> drift_percent(std::span<const double> values) {
  const std::size_t half = values.size() / 2;
  if (half < 4) return std::nullopt;
  const Interval earlier = trimmed_mean(values.first(half));
  const Interval change = change_between(earlier, trimmed_mean(values.last(half)));
  if (earlier.value <= 0 || std::abs(change.value) <= 1.5 * change.half_width()) return std::nullopt;
  const double percent = 100 * change.value / earlier.value;
  return std::abs(percent) >= kLeastDriftPercent ? std::optional(percent) : std::nullopt;
}

std::size_t count_outliers(std::span<const double> values) {
  if (values.size() < 5) return 0;
  std::vector<double> deviations(values.begin(), values.end());
  const double centre = median(deviations);
  for (double& value : deviations) value = std::abs(value - centre);
  const double limit = std::max(kOutlierDeviations * median(deviations), kLeastOutlierShare * std::abs(centre));
  return static_cast<std::size_t>(std::ranges::count_if(deviations, [&](double each) { return each > limit; }));
}

double median(std::vector<double> values) {
  if (values.empty()) return 0;
  std::ranges::sort(values);
  return std::midpoint(values[(values.size() - 1) / 2], values[values.size() / 2]);
}

}  // namespace skewless::overhead
