#pragma once

#include <vector>

#include "read/profile/load.h"

namespace skewless::profile {

inline bool is_in(States states, const Tally& tally) {
  return states != (tally.waiting ? States::running : States::waiting);
}

// By function, the periods of those tallies whose stack holds it, once or more often.
std::vector<std::uint64_t> total_periods_of_functions(const Profile& profile, States states);

}  // namespace skewless::profile
