// --heap: the blocks that its samples stand for, and their releases. The samples themselves are an event's.
#pragma once

#include "capture/sources/bpf/bpf_engine.h"

namespace skewless::capture {

// It must join before the events do, which record the samples. `event` is the number of the heap's.
BpfFeature heap_feature(std::size_t event);

}  // namespace skewless::capture
