// Two sides, each of one or several recordings of the same work, with their functions matched.
#pragma once

#include <array>
#include <vector>

#include "read/analysis/diff.h"
#include "read/analysis/matching.h"

namespace skewless::analysis {

class Comparison {
 public:
  enum Side : std::uint8_t { before, after };

  // Neither side is empty. The profiles must outlive it.
  Comparison(std::span<const profile::Profile> first, std::span<const profile::Profile> second);

  std::span<const profile::Profile> recordings(Side side) const { return sides_[side].recordings; }
  // All of a side's samples, standing for one run.
  const profile::Profile& mean(Side side) const;
  const Matching& matching() const { return matching_; }
  // A side that is one profile with stretches has a run for each, scaled to a minute.
  std::vector<Run> runs(Side side, By by) const;
  Diff diff(double min_percent, By by, double false_alarm_rate = kFalseAlarmRate) const;

 private:
  struct Recordings {
    explicit Recordings(std::span<const profile::Profile> profiles);

    std::span<const profile::Profile> recordings;
    std::optional<profile::Profile> merged;                   // of several
    std::vector<std::vector<profile::FunctionId>> functions;  // of each, as ids in the mean
  };

  std::array<Recordings, 2> sides_;
  Matching matching_;
};

}  // namespace skewless::analysis
