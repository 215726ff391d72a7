// The Gecko profile format, which the Firefox Profiler reads.
#pragma once

#include <string>

#include "export/formats.h"
#include "export/sink.h"

namespace skewless::exporting {

// Streams the JSON of a profile that was loaded with its timeline. Gives a warning with the remedy if that is too
// large for the Firefox Profiler, or else an empty string. Far beyond that size, it throws before it
// writes anything.
std::string write_gecko(const profile::Profile& profile, const Options& options, const Sink& sink);

}  // namespace skewless::exporting
