// Where in a file a function begins.
#pragma once

#include "capture/features/events/event_spec.h"

namespace skewless::capture {

// `symbol` is as in the symbol table, or a C++ name with or without its parameters. Every function of that name is a
// site. Throws UnknownEvent, or an Error if the file or the function cannot be probed.
ProbeSites find_probe_sites(const std::string& path, const std::string& symbol);

}  // namespace skewless::capture
