// How the overhead changed from one saved result or recording to later ones.
#pragma once

#include <string>
#include <vector>

#include "apps/overhead/saved.h"

namespace skewless::overhead {

struct ConfigurationChange {
  SavedConfiguration before;
  SavedConfiguration after;
  Overheads change;  // in percentage points
};

struct Difference {
  std::string what;
  std::string before;
  std::string after;
};

struct Comparison {
  std::string before;  // paths
  std::string after;
  bool rests_on_estimate = false;
  std::vector<ConfigurationChange> configurations;
  std::vector<std::string> only_before;  // names of configurations
  std::vector<std::string> only_after;
  std::vector<Difference> differences;
};

// Pairs configurations by name. If none of skewless's own pair that way, the first of each side do.
Comparison compare(const Saved& before, const Saved& after);

std::string as_text(const Comparison& comparison);
std::string as_json(const std::vector<Comparison>& comparisons);

// A sentence for each change whose interval lies wholly above the limit.
std::vector<std::string> breaches(const Comparison& comparison, double limit_points);

}  // namespace skewless::overhead
