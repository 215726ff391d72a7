#pragma once

#include "kernel/machine_checks.h"

namespace skewless::cli::doctor {

// Runs our own `record` on a shell loop. Gives up our privileges before it reads the result.
kernel::Finding take_sample();

}  // namespace skewless::cli::doctor
