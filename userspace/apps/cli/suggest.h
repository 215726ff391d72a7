#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "apps/cli/command.h"

namespace skewless::cli {

// " Did you mean 'PREFIXNAME'?" for the name that `typed` is a slip of, or nothing.
std::string did_you_mean(std::string_view typed, const std::vector<std::string>& names, std::string_view prefix = "");

std::vector<std::string> long_names(const po::options_description& options);

}  // namespace skewless::cli
