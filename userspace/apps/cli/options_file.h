// --options FILE: long options as lines of "name = value".
#pragma once

#include <string>

#include "apps/cli/command.h"

namespace skewless::cli {

// The options of the command line, and those of the file that it does not give. Reads with the invoking user's rights.
// Throws a usage Error that names the file and the line.
po::variables_map with_options_file(const po::variables_map& command_line, const po::options_description& options,
                                    const std::string& path);

}  // namespace skewless::cli
