// --requests: a marker for each request that the target serves or makes.
#pragma once

#include "capture/sources/bpf/bpf_engine.h"

namespace skewless::capture {

BpfFeature request_feature();

}  // namespace skewless::capture
