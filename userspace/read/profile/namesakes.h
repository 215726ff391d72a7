// Telling apart functions that have one name.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "read/profile/profile.h"

namespace skewless::profile {

// Equal for what is one function.
std::string identity_of(const Function& function, std::span<const std::string> files);

// Gives each function that has a namesake in its library, or among scripts, the shortest `place` that is its alone.
void place_namesakes(std::span<Function> functions, std::span<const std::string> files);

// For formats in which a function is only a name: Function::shown(), and the library too if another has that name.
std::vector<std::string> distinct_names(std::span<const Function> functions);

// Likewise, but the same whatever else was sampled, for a server that adds up many profiles: every script's function
// has its file, and one without a name also its line.
std::vector<std::string> lasting_names(const Profile& profile);

}  // namespace skewless::profile
