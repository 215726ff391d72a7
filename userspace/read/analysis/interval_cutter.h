// Cuts an interval into pieces that add up to its duration.
#pragma once

#include <functional>
#include <vector>

#include "read/analysis/interval_time.h"

namespace skewless::analysis {

// Some time of one interval.
struct IntervalPiece {
  static constexpr std::uint32_t kNoTally = ~0U;

  Activity activity{};
  double ns = 0;
  profile::StackId stack = 0;      // that ran, or was preempted
  std::uint32_t tally = kNoTally;  // of waiting
  const profile::Interval* call = nullptr;
  bool is_inferred = false;  // to be this interval's, from times alone
};

// The pieces last until the next call.
using IntervalCutter = std::function<const std::vector<IntervalPiece>&(const profile::Interval&)>;
IntervalCutter interval_cutter(const profile::Profile& profile, const std::vector<WaitCause>& causes);

}  // namespace skewless::analysis
