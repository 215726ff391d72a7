// The options of every command that reads a recording: --from, --to, --pid, --thread, --focus, --merge and --symbols.
#pragma once

#include "cli/command.h"
#include "profile/load.h"

namespace skewless::cli {

void describe_filters(po::options_description& options);

// Throws a usage error for a bad value.
profile::LoadOptions load_options(const Arguments& arguments);

// Loads a recording, and says what is wrong with it or if narrowing has left nothing. Call it without privilege.
// A file that only root may read must have been opened before that was given up.
profile::Profile load_profile(const Fd& file, const std::string& path, const profile::LoadOptions& options);

}  // namespace skewless::cli
