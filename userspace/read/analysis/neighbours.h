// The callers or the callees of a function, several levels deep.
#pragma once

#include <vector>

#include "read/analysis/function_search.h"

namespace skewless::analysis {

enum class Direction : std::uint8_t { callers, callees };

// Counts are in periods. A sample counts once for a row, however often its stack holds that chain of calls.
struct Neighbour {
  profile::FunctionId function = 0;
  std::uint64_t total = 0;
  std::uint64_t self = 0;       // with the chain's innermost function at the top of the stack
  std::vector<Neighbour> next;  // the largest first
};

inline constexpr std::size_t kDeepestNeighbours = 100;

// The root stands for `center` itself.
Neighbour neighbours(const profile::Profile& profile, const Candidate& center, Direction direction, std::size_t depth);

}  // namespace skewless::analysis
