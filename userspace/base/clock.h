#pragma once

#include <ctime>

#include "base/units.h"

namespace skewless {

inline Nanos read_clock(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return time.tv_sec * kSecond + time.tv_nsec;
}

// The clock of every time in a recording.
inline Nanos now() { return read_clock(CLOCK_MONOTONIC); }

}  // namespace skewless
