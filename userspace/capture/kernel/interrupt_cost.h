// The part of a sample's cost that a BPF program cannot see with its own clock.
#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "core/base/fd.h"
#include "core/base/units.h"

namespace skewless::kernel {

// A time for which a thread that spins on the clock did not run.
struct ClockGap {
  Nanos start = 0;
  Nanos length = 0;
};

// The length of the gaps that recur with that period; 0 if too few do.
Nanos typical_periodic_gap(std::span<const ClockGap> gaps, Nanos period);

// How long a timer interrupt around an empty BPF program keeps a running thread from its work, when `frequency` of
// them come each second. The cost differs between the CPUs of a virtual machine, so the calling thread moves to `cpu`,
// if that is not -1 and it may. It spins there for up to 2 ms. 0 if it cannot be measured.
Nanos measure_interrupt_cost(std::uint32_t frequency, int cpu);
// The same for the clock that `start_clock` opens on the calling thread or its CPU.
Nanos measure_interrupt_cost(std::uint32_t frequency, const std::function<Fd(Nanos period)>& start_clock);

}  // namespace skewless::kernel
