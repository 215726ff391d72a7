#pragma once

#include "capture/collect/settings.h"

namespace skewless::collect {

// The first record of a recording, with what the machine and the settings tell.
recording::Capture describe_machine(const Settings& settings);

}  // namespace skewless::collect
