#pragma once

#include <string_view>

#include "capture/collect/recorder.h"

namespace skewless::collect {

// Takes a ring record of an exec or an exit. Its process enters the recording, whether or not it was ever sampled.
void add_process_event(std::string_view ring_record, process::ProcessTable& processes, Recorder& recorder);

}  // namespace skewless::collect
