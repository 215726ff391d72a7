// Runtimes whose own functions a profile lacks, and which advice can help with them.
#pragma once

#include <string>
#include <vector>

#include "read/profile/profile.h"

namespace skewless::profile {

// A sentence for each that is in a good part of the stacks.
std::vector<std::string> describe_unread_runtimes(const Profile& profile);

// Whether it holds an interpreter whose scripts no option or symbol can name.
bool is_unread_interpreter(const Library& library);
bool jit_option_can_help(const Profile& profile);

}  // namespace skewless::profile
