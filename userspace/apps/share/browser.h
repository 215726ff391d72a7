#pragma once

#include <string>

#include "core/base/command.h"

namespace skewless::share {

// Starts $BROWSER, or xdg-open if there is a display, in a session of its own so that it outlives a Ctrl-C. False if
// there is no such program.
bool open_in_browser(const std::string& url, Environment environment);

}  // namespace skewless::share
