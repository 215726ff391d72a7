#pragma once

#include <string>
#include <vector>

#include "read/profile/profile.h"

namespace skewless::report {

// For each process, a command line that tells it apart in a narrow column. A long one loses its paths' folders, and the
// arguments that all long commands of that program share: "cc1plus … parser.cpp … parser.s".
std::vector<std::string> short_commands(const profile::Profile& profile);

}  // namespace skewless::report
