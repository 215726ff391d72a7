// The names of containers, from the files that their runtimes keep. No daemon is asked.
#pragma once

#include "core/base/cgroup.h"

namespace skewless::process {

// Fills in what the files say of this cgroup, and tells whether that includes the container's name. `root` is put
// before each file's path.
bool name_container(Cgroup& cgroup, const std::string& root = "");

}  // namespace skewless::process
