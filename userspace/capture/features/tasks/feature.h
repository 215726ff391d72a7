// Under --off-cpu: where goroutines and asyncio's tasks are suspended, and which goroutine a sample is of.
#pragma once

#include "capture/sources/bpf/bpf_engine.h"

namespace skewless::capture {

BpfFeature task_feature();

}  // namespace skewless::capture
