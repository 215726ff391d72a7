// The format of https://www.speedscope.app: each thread's samples in order of time. The profile needs its timeline.
#pragma once

#include "export/sink.h"
#include "profile/profile.h"

namespace skewless::exporting {

void write_speedscope(const profile::Profile& profile, const Sink& sink);

}  // namespace skewless::exporting
