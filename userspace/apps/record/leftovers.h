#pragma once

#include <string>
#include <vector>

#include "core/base/units.h"

namespace skewless::session {

// A sentence on which of these processes still run after the command that started them, and how to sample them. Empty
// if none does.
std::string describe_leftovers(const std::vector<Pid>& pids);

}  // namespace skewless::session
