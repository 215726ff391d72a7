// Finds the function that a user means.
#pragma once

#include <string_view>
#include <vector>

#include "read/analysis/call_tree.h"

namespace skewless::analysis {

// Functions of one name and place, whatever their parameters and libraries.
struct Candidate {
  std::string name;
  std::vector<profile::FunctionId> functions;
  std::uint64_t total = 0;  // the sum of theirs, in periods

  bool has(profile::FunctionId function) const;
};

// The sampled functions that `wanted` may mean, the busiest first. The first of these rules that finds any decides: the
// whole name, its end after a namespace or class, any part of it, and any part in any letter case.
std::vector<Candidate> find_functions(const profile::Profile& profile, std::string_view wanted);

}  // namespace skewless::analysis
