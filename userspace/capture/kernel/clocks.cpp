#include "capture/kernel/clocks.h"

#include <sys/ioctl.h>

#include "capture/kernel/perf_event.h"

namespace skewless::kernel {

Clocks::~Clocks() {
  // Closing would not be enough while a child, between its fork and its exec, has the descriptors too.
  for (const int event : events_.all()) ioctl(event, PERF_EVENT_IOC_DISABLE, 0);
}

void Clocks::add(const Scope& scope, int cpu, int buffer, Nanos period) {
  const std::span<const Fd> events = events_.open(cpu_clock(period), scope, cpu, buffer);
  if (scope.process == 0) keep_ticks_apart(period);
  for (const Fd& event : events) {
    check(ioctl(event.get(), PERF_EVENT_IOC_SET_BPF, program_), "attach the BPF program to a CPU clock");
    check(ioctl(event.get(), PERF_EVENT_IOC_ENABLE, 0), "start a CPU clock");
  }
}

}  // namespace skewless::kernel
