// The browser that `view` serves: starting it, and knowing its requests from those of other users.
#pragma once

#include <optional>
#include <string>

#include "core/base/command.h"

namespace skewless::share {

// Starts $BROWSER, or xdg-open if there is a display, in a session of its own so that it outlives a Ctrl-C. False if
// there is no such program.
bool open_in_browser(const std::string& url, Environment environment);

// Whose is the socket that has connected from one port of 127.0.0.1 to another. Nothing if it cannot be found.
std::optional<uid_t> owner_of_connection(int from_port, int to_port);

}  // namespace skewless::share
