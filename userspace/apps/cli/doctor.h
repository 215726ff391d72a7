// The parts of `doctor`: a trial recording, and what a maintainer needs to know of a kernel that they have not seen.
#pragma once

#include "capture/kernel/machine_checks.h"

namespace skewless::cli::doctor {

// Versions, and the kernel's settings that bear on sampling. Nothing that names the machine or its users.
std::vector<kernel::Finding> describe_machine();

// Has the verifier see each interpreter's program.
std::vector<kernel::Finding> try_script_readers();

struct Trial {
  std::string topic;
  std::vector<std::string> options;  // of `record`
  bool is_optional = false;          // if it fails, that is a warning, with the end of the verifier's log
};

// Runs our own `record` on a shell loop for each. Gives up our privileges before it reads the results.
std::vector<kernel::Finding> take_samples(const std::vector<Trial>& trials);

}  // namespace skewless::cli::doctor
