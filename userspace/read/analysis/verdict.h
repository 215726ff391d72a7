// Whether a program is slower than a limit, by the variation between its runs.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "read/analysis/intervals.h"

namespace skewless::analysis {

enum class Outcome : std::uint8_t { passed, slower, unclear };
std::string_view name_of(Outcome outcome);

// With fewer, the trimmed mean may have no sequential interval.
inline constexpr std::size_t kFewestRoundsToJudge = 6;

struct Verdict {
  Outcome outcome = Outcome::unclear;
  Interval percent;
  // If it is unclear: how many runs of each side would settle it, unless they are past all reason.
  std::optional<std::size_t> runs_needed;
  // The change of the untrimmed mean, if slow runs put it above the limit and well above `percent`. That bars a pass.
  std::optional<double> mean_percent;
};

// Of runs that were made in pairs, one of each side. It may be asked after every round.
Verdict judge_rounds(std::span<const double> before, std::span<const double> after, double limit_percent);

// Of the logarithm of a ratio, estimated from a number of runs that was fixed beforehand.
Verdict judge_runs(const Estimate& log_ratio, double ratio_of_means, std::size_t runs, double limit_percent);

}  // namespace skewless::analysis
