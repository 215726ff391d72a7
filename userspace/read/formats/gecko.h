// The Gecko profile format, which the Firefox Profiler reads.
#pragma once

#include <string>

#include "core/base/sink.h"
#include "read/formats/formats.h"

namespace skewless::formats {

// Streams the JSON of a profile that was loaded with its timeline. Gives a warning with the remedy if that is too
// large for the Firefox Profiler, or else an empty string. Far beyond that size, it throws before it
// writes anything.
std::string write_gecko(const profile::Profile& profile, const Options& options, const Sink& sink);

}  // namespace skewless::formats
