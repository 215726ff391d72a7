// Putting the library in preload/ into a command, for --heap.
#pragma once

#include <optional>
#include <string>

#include "core/base/command.h"

namespace skewless::session {

// Gives the path of a copy that `user` can load and only we can change. It stays after the capture, since what the
// command has started may go on running other programs.
std::string install_heap_library(const std::optional<User>& user);

void preload_heap_library(const std::string& library, std::uint64_t interval, Environment& environment);

}  // namespace skewless::session
