#pragma once

#include "export/formats.h"
#include "export/sink.h"
#include "profile/profile.h"

namespace skewless::exporting {

// pprof's profile.proto, compressed with gzip. The profile needs no timeline.
void write_pprof(const profile::Profile& profile, const Options& options, const Sink& sink);

}  // namespace skewless::exporting
