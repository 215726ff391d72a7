// The options of `record` that choose what is sampled: -e, -c and the heap's.
#pragma once

#include "apps/cli/command.h"
#include "capture/sources/settings.h"

namespace skewless::cli {

void describe_event_options(po::options_description& options);
// Throws for an event that this machine lacks, and usage errors.
void read_event_options(const Arguments& arguments, bool attaches, capture::Settings& settings);

}  // namespace skewless::cli
