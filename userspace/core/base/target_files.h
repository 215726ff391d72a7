#pragma once

#include "core/base/fd.h"
#include "core/base/user.h"

namespace skewless {

// Opens a regular file at a path that a target chose, inside its `root` (-1 for ours), or gives an empty Fd. The kernel
// checks the rights of its `user`. If we may not act as that user, it checks our own.
Fd open_as_target(const std::string& path, int root, const std::optional<User>& user);

// The time since its fork, to a tick; 0 if it is gone.
Nanos age_of_process(Pid pid);

}  // namespace skewless
