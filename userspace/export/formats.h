// The files that a profile can be written as. The extension, in any letter case, picks the format.
#pragma once

#include <string>

#include "base/output_file.h"
#include "profile/profile.h"

namespace skewless::exporting {

enum class Format : std::uint8_t { recording, gecko, gecko_gzip, folded, flame_graph, pprof };

// Both throw a usage error for an extension that is not known.
Format format_of(const std::string& path);
void check_format(const std::string& path);

// Whether the profile must be loaded with its timeline.
bool needs_timeline(Format format);

struct Options {
  bool compensate = false;  // take the cost of sampling out of each thread's CPU time
};

// The caller publishes the file. Gives a warning for the user, or an empty string.
std::string write(const profile::Profile& profile, OutputFile& file, const Options& options = {});

}  // namespace skewless::exporting
