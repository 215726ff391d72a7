#pragma once

#include "core/base/sink.h"
#include "read/formats/formats.h"
#include "read/profile/profile.h"

namespace skewless::formats {

// pprof's profile.proto, compressed with gzip. The profile needs no timeline.
void write_pprof(const profile::Profile& profile, const Options& options, const Sink& sink);

}  // namespace skewless::formats
