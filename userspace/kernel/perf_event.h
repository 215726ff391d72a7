#pragma once

#include <linux/perf_event.h>
#include <sys/syscall.h>

#include <ctime>

#include "base/fd.h"
#include "base/units.h"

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

// Empty, with errno set, if it fails. -1 stands for every thread, or every CPU.
inline Fd open_event(perf_event_attr event, Pid tid, int cpu) {
  return Fd(static_cast<int>(syscall(SYS_perf_event_open, &event, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC)));
}

[[noreturn]] inline void fail_to_open(std::string_view what) {
  const int cause = errno;
  fail("cannot open {}: {}. {}", what, reason(cause),
       cause == EMFILE ? "Raise the limit on open files (ulimit -Hn)." : "Run 'skewless doctor' for the cause.");
}

}  // namespace skewless::kernel
