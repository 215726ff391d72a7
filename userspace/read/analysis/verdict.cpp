#include "read/analysis/verdict.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <vector>

namespace skewless::analysis {
namespace {

constexpr double kMostRunsWorthNaming = 10'000;
constexpr double kRounding = 1e-9;
constexpr double kFarAboveTypical = 1.25;

Outcome outcome_of(const Interval& percent, double limit_percent) {
  if (percent.low > limit_percent) return Outcome::slower;
  return percent.high <= limit_percent ? Outcome::passed : Outcome::unclear;
}

template <typename IntervalOf>
Verdict judge(const Estimate& log_ratio, double ratio_of_means, std::size_t runs, double limit_percent,
              IntervalOf interval_of) {
  Verdict verdict{.percent = in_percent(interval_of(log_ratio))};
  verdict.outcome = outcome_of(verdict.percent, limit_percent);
  // Trimming cannot tell a program's own slow runs from the machine's. So they never fail it, but hold back a pass.
  const double typical_at_most =
      std::min(verdict.percent.high, 100 * (kFarAboveTypical * std::exp(log_ratio.value) - 1));
  if (const double mean_percent = 100 * (ratio_of_means - 1);
      verdict.outcome != Outcome::slower && mean_percent > std::max(limit_percent, typical_at_most) + kRounding)
    return {.percent = verdict.percent, .mean_percent = mean_percent};
  if (verdict.outcome != Outcome::unclear) return verdict;
  const auto done = static_cast<double>(runs);
  for (double more = done + 1; more <= kMostRunsWorthNaming && !verdict.runs_needed; more = std::ceil(more * 1.05))
    if (outcome_of(in_percent(interval_of(log_ratio.with_more_runs(more / done))), limit_percent) != Outcome::unclear)
      verdict.runs_needed = static_cast<std::size_t>(more);
  return verdict;
}

}  // namespace

std::string_view name_of(Outcome outcome) {
  return std::array{"passed", "slower", "unclear"}.at(static_cast<std::size_t>(outcome));
}

Verdict judge_rounds(std::span<const double> before, std::span<const double> after, double limit_percent) {
  // The shuffled order makes the noise in a round's log ratio symmetric, however skewed it is in each run.
  std::vector<double> logs(before.size());
  std::ranges::transform(before, after, logs.begin(), [](double was, double is) { return std::log(is / was); });
  const Estimate log_ratio = trimmed_mean(logs);
  if (logs.size() < kFewestRoundsToJudge)
    return {.percent = in_percent({log_ratio.value, -HUGE_VAL, HUGE_VAL}), .runs_needed = kFewestRoundsToJudge};
  const double ratio_of_means = std::reduce(after.begin(), after.end()) / std::reduce(before.begin(), before.end());
  return judge(log_ratio, ratio_of_means, logs.size(), limit_percent,
               [](const Estimate& each) { return each.sequential_interval(); });
}

Verdict judge_runs(const Estimate& log_ratio, double ratio_of_means, std::size_t runs, double limit_percent) {
  return judge(log_ratio, ratio_of_means, runs, limit_percent, [](const Estimate& each) { return each.interval(); });
}

}  // namespace skewless::analysis
