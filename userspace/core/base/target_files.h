#pragma once

#include "core/base/fd.h"
#include "core/base/user.h"

namespace skewless {

// Opens a regular file at a path that a target chose: inside its `root` (-1 for ours), and only if its `user` may read
// the file. Otherwise gives an empty Fd.
Fd open_as_target(const std::string& path, int root, const std::optional<User>& user);

}  // namespace skewless
