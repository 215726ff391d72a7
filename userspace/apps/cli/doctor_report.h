// What a maintainer needs to know of a kernel that they have not seen.
#pragma once

#include <vector>

#include "capture/kernel/machine_checks.h"

namespace skewless::cli::doctor {

// Versions, and the kernel's settings that bear on sampling. Nothing that names the machine or its users.
std::vector<kernel::Finding> describe_machine();

// Has the verifier see each interpreter's program.
std::vector<kernel::Finding> try_script_readers();

}  // namespace skewless::cli::doctor
