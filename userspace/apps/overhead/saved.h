// What `compare` needs of a saved result or a recording.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "apps/overhead/summary.h"
#include "core/base/fd.h"

namespace skewless::overhead {

struct SavedConfiguration {
  std::string name;
  Overheads overheads;
  std::map<std::string, double> costs;  // figures without an interval, by a name that ends in their unit
};

struct Saved {
  std::string path;
  bool is_estimate = false;                          // a recording's own, not a measurement
  std::map<std::string, std::string> circumstances;  // the command, the machine and the settings
  std::vector<SavedConfiguration> configurations;
  std::vector<std::string> warnings;
};

// Apart from the loading, so that root can open a file and then give up its privileges before it parses any.
Fd open_saved(const std::string& path);
// Tells a result from a recording by its content. Throws if it is neither.
Saved load_saved(const Fd& file, const std::string& path);

}  // namespace skewless::overhead
