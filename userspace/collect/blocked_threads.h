#pragma once

#include "collect/sample_queue.h"

namespace skewless::collect {

// A thread that sleeps from before the capture passes no tracepoint. This takes the stack of each such thread of the
// process from /proc, which neither stops nor traces it, and begins its wait at `time`.
void add_blocked_threads(const process::Process& process, Nanos time, kernel::Sampler& sampler, SampleQueue& samples);

}  // namespace skewless::collect
