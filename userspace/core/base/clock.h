#pragma once

#include <ctime>

#include "core/base/units.h"

namespace skewless {

constexpr Nanos to_nanos(const timespec& time) { return time.tv_sec * kSecond + time.tv_nsec; }

inline Nanos read_clock(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return to_nanos(time);
}

// The clock of every time in a recording: CLOCK_MONOTONIC as perf events and BPF read it, outside any time namespace.
Nanos now();

// How far a process's own CLOCK_MONOTONIC is ahead of that. One that is gone is taken to have shared ours.
Nanos clock_offset_of(Pid pid);

}  // namespace skewless
