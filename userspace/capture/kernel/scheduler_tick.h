// The interrupt that the scheduler takes on every busy CPU, whether or not we sample.
#pragma once

#include <cstdint>
#include <vector>

#include "core/base/units.h"

namespace skewless::kernel {

Nanos tick_length();
std::uint32_t tick_frequency();  // the kernel's HZ
// Throws unless the tick can give `hertz` samples a second.
void require_tick(std::uint32_t hertz);
// Those that nohz_full spares the tick even while they are busy.
std::vector<int> cpus_without_tick();

}  // namespace skewless::kernel
