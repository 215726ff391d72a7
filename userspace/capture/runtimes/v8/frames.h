// From what V8's reader sends to frames with lines, inlined ones included.
#pragma once

#include "capture/runtimes/v8/build.h"

namespace skewless::runtimes::v8 {

// For one process, whose V8 was loaded with this bias.
std::shared_ptr<FrameResolver> make_resolver(Build build, Address bias, ReadMemory read);

}  // namespace skewless::runtimes::v8
