#include "read/analysis/verdict.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

namespace skewless::analysis {
namespace {

constexpr double kMostRunsWorthNaming = 10'000;

Outcome outcome_of(const Interval& percent, double limit_percent) {
  if (percent.low > limit_percent) return Outcome::slower;
  return percent.high <= limit_percent ? Outcome::passed : Outcome::unclear;
}

template <typename IntervalOf>
Verdict judge(const Estimate& log_ratio, std::size_t runs, double limit_percent, IntervalOf interval_of) {
  Verdict verdict{.percent = in_percent(interval_of(log_ratio))};
  verdict.outcome = outcome_of(verdict.percent, limit_percent);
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
  return judge(log_ratio, logs.size(), limit_percent, [](const Estimate& each) { return each.sequential_interval(); });
}

Verdict judge_runs(const Estimate& log_ratio, std::size_t runs, double limit_percent) {
  return judge(log_ratio, runs, limit_percent, [](const Estimate& each) { return each.interval(); });
}

}  // namespace skewless::analysis
