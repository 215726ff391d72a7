#pragma once

#include "export/sink.h"
#include "profile/profile.h"

namespace skewless::exporting {

// Lines of "THREAD_NAME;root;...;leaf COUNT".
void write_folded(const profile::Profile& profile, const Sink& sink);

}  // namespace skewless::exporting
