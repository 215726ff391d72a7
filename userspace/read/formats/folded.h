#pragma once

#include "core/base/sink.h"
#include "read/profile/profile.h"

namespace skewless::formats {

// Lines of "THREAD_NAME;root;...;leaf COUNT".
void write_folded(const profile::Profile& profile, const Sink& sink);

}  // namespace skewless::formats
