#pragma once

#include <sys/types.h>

#include <optional>

namespace skewless::share {

// Whose is the socket that has connected from one port of 127.0.0.1 to another. Nothing if it cannot be found.
std::optional<uid_t> owner_of_connection(int from_port, int to_port);

}  // namespace skewless::share
