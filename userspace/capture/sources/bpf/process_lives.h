#pragma once

#include "capture/sources/bpf/bpf_engine.h"

namespace skewless::capture {

// Takes the ring's records of execs and exits. Their processes enter the recording, whether or not they are sampled.
void follow_process_lives(const BpfParts& parts);

}  // namespace skewless::capture
