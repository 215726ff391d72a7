// The part of a sample's cost that a BPF program cannot see with its own clock.
#pragma once

#include <cstdint>

#include "base/units.h"

namespace skewless::kernel {

// How long a timer interrupt around an empty BPF program keeps a running thread from its work, when `frequency` of
// them come each second. It spins on the calling thread for up to 2 ms. 0 if it cannot be measured.
Nanos measure_interrupt_cost(std::uint32_t frequency) noexcept;

}  // namespace skewless::kernel
