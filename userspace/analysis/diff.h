// Which functions take more or less time in one profile than in another.
#pragma once

#include <vector>

#include "profile/profile.h"

namespace skewless::analysis {

// The functions of two profiles as one list. They match by name, whatever their libraries are called.
struct Matching {
  std::vector<profile::Function> functions;
  std::vector<profile::FunctionId> of_before;  // for each function of that profile, its place in `functions`
  std::vector<profile::FunctionId> of_after;
};
Matching match_functions(const profile::Profile& before, const profile::Profile& after);

struct Change {
  profile::Function function;
  double before_seconds = 0;  // of self time
  double after_seconds = 0;
  double p_value = 0;  // adjusted for the number of functions tested
};

struct Diff {
  std::vector<Change> changes;  // the largest first
  std::size_t tested = 0;
};

// How likely it is, at most, that sampling noise alone gets any function listed.
inline constexpr double kFalseAlarmRate = 0.05;

// Changes beyond sampling noise that are also at least `min_percent` of the function's time before.
Diff diff(const profile::Profile& before, const profile::Profile& after, double min_percent);

}  // namespace skewless::analysis
