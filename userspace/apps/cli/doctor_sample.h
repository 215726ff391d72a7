#pragma once

#include "capture/kernel/machine_checks.h"

namespace skewless::cli::doctor {

struct Trial {
  std::string topic;
  std::vector<std::string> options;  // of `record`
  bool is_optional = false;          // if it fails, that is a warning, with the end of the verifier's log
};

// Runs our own `record` on a shell loop for each. Gives up our privileges before it reads the results.
std::vector<kernel::Finding> take_samples(const std::vector<Trial>& trials);

}  // namespace skewless::cli::doctor
