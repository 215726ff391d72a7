#pragma once

#include "core/recording/records.h"

namespace skewless::recording {

// What a frame is called when nothing is known of it but its module and offset.
Name placeholder(const Module& module, std::uint64_t offset);

}  // namespace skewless::recording
