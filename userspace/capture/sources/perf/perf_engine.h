// The engine without BPF: the kernel copies the top of each sampled stack, and the collector walks it.
#pragma once

#include "capture/sources/engine.h"

namespace skewless::capture {

std::unique_ptr<Engine> make_perf_engine(const Settings& settings, Target& target);

}  // namespace skewless::capture
