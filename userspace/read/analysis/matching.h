// Which functions of two profiles are the same, although code was moved, renumbered, renamed or built under another
// name.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "read/profile/profile.h"

namespace skewless::analysis {

// The functions of two profiles as one list. One that both have is described as the later has it.
struct Matching {
  std::vector<profile::Function> functions;
  std::vector<std::string> files;              // that `functions` refer to
  std::vector<profile::FunctionId> of_before;  // for each function of that profile, its index in `functions`
  std::vector<profile::FunctionId> of_after;
  std::map<profile::FunctionId, std::string> earlier_names;  // of those that were renamed
};
Matching match_functions(const profile::Profile& before, const profile::Profile& after);

}  // namespace skewless::analysis
