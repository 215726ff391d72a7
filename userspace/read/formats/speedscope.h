// The format of https://www.speedscope.app: each thread's samples in order of time. The profile needs its timeline.
#pragma once

#include "core/base/sink.h"
#include "read/profile/profile.h"

namespace skewless::formats {

void write_speedscope(const profile::Profile& profile, const Sink& sink);

}  // namespace skewless::formats
