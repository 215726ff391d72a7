// --off-cpu: who waits, on what and for whom.
#pragma once

#include "capture/sources/bpf/bpf_engine.h"

namespace skewless::capture {

BpfFeature wait_feature();

}  // namespace skewless::capture
