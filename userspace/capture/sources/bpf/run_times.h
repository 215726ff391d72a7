#pragma once

#include "capture/sources/bpf/bpf_engine.h"

namespace skewless::capture {

// Records the scheduler's exact count of each thread's CPU time. Work that keeps step with the tick can hide from
// samples that are taken within it, but not from this.
void count_run_times(const BpfParts& parts);

}  // namespace skewless::capture
