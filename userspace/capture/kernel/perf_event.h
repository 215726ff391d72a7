#pragma once

#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include <ctime>

#include "core/base/fd.h"
#include "core/base/units.h"

namespace skewless::kernel {

// A disabled software event. Its records end in their time on CLOCK_MONOTONIC.
inline perf_event_attr software_event(perf_sw_ids which) {
  perf_event_attr event{.type = PERF_TYPE_SOFTWARE, .size = sizeof event, .config = which};
  event.sample_type = PERF_SAMPLE_TIME;
  event.sample_id_all = 1;
  event.disabled = 1;
  event.use_clockid = 1;
  event.clockid = CLOCK_MONOTONIC;
  return event;
}

// Likewise for any other, which overflows once in `period` occurrences.
inline perf_event_attr sampled_event(std::uint32_t type, std::uint64_t config, std::uint64_t period) {
  perf_event_attr event = software_event(PERF_COUNT_SW_DUMMY);
  event.type = type;
  event.config = config;
  event.sample_period = period;
  return event;
}

inline perf_event_attr cpu_clock(Nanos period) {
  perf_event_attr clock = sampled_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, static_cast<__u64>(period));
  // The kernel limits samples between two scheduler ticks. An idle CPU has no ticks, and would soon be throttled.
  clock.exclude_idle = 1;
  return clock;
}

// Empty, with errno set, if it fails. -1 stands for every thread, or every CPU.
inline Fd open_event(perf_event_attr event, Pid tid, int cpu, unsigned long flags = 0) {
  return Fd(static_cast<int>(syscall(SYS_perf_event_open, &event, tid, cpu, -1, flags | PERF_FLAG_FD_CLOEXEC)));
}

// `Reading` has the fields that the event's read_format asks for, after its count. All are 0 if it cannot be read.
template <typename Reading>
Reading read_event(int event) {
  Reading reading{};
  return read(event, &reading, sizeof reading) > 0 ? reading : Reading{};
}

inline void set_enabled(int event, bool enabled) {
  check(ioctl(event, enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0), "switch a perf event");
}

}  // namespace skewless::kernel
