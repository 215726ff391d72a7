// Which engine a capture gets, and what the user is told of that.
#pragma once

#include "capture/collect/engine.h"

namespace skewless::collect {

// Under --engine auto: BPF, else BPF without its optional parts, else perf.
std::unique_ptr<Engine> make_engine(const Order& order);

}  // namespace skewless::collect
