#pragma once

#include <string>

namespace skewless::session {

// Sends a finished recording to a Pyroscope server. `name` is for messages.
void push_recording(int fd, const std::string& name, const std::string& url);

}  // namespace skewless::session
