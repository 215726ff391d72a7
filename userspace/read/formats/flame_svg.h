// A still flame graph: one SVG picture with no script. Running and waiting time get a graph each.
#pragma once

#include "core/base/sink.h"
#include "read/profile/profile.h"

namespace skewless::formats {

void write_flame_svg(const profile::Profile& profile, const Sink& sink);

}  // namespace skewless::formats
