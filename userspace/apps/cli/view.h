#pragma once

#include <string>

namespace skewless::cli {

// Serves a recording or a Gecko profile and opens it in the Firefox Profiler, the public one if `profiler_url` is
// empty. Gives up our privileges, and returns the exit status after a Ctrl-C.
int view_file(const std::string& path, const std::string& profiler_url, bool command_lines);

// Throws a usage error for an address that view_file() would refuse.
void check_profiler_url(const std::string& profiler_url);

}  // namespace skewless::cli
