// A still flame graph: one SVG picture with no script. Running and waiting time get a graph each.
#pragma once

#include "export/sink.h"
#include "profile/profile.h"

namespace skewless::exporting {

void write_flame_svg(const profile::Profile& profile, const Sink& sink);

}  // namespace skewless::exporting
