// One HTML page that needs no network. The profiles need no timeline.
#pragma once

#include "export/sink.h"
#include "profile/profile.h"

namespace skewless::exporting {

void write_flame_graph(const profile::Profile& profile, const Sink& sink);

// Coloured by how each call's time changed.
void write_differential_flame_graph(const profile::Profile& before, const profile::Profile& after, const Sink& sink);

}  // namespace skewless::exporting
