#include "kernel/clocks.h"

#include <sys/ioctl.h>

#include "kernel/perf_event.h"

namespace skewless::kernel {

Clocks::~Clocks() {
  // Closing would not be enough while a child, between its fork and its exec, has the descriptors too.
  for (const Fd& event : events_) ioctl(event.get(), PERF_EVENT_IOC_DISABLE, 0);
}

int Clocks::start(Fd event) {
  check(ioctl(event.get(), PERF_EVENT_IOC_SET_BPF, program_), "attach the BPF program to a CPU clock");
  check(ioctl(event.get(), PERF_EVENT_IOC_ENABLE, 0), "start a CPU clock");
  return events_.emplace_back(std::move(event)).get();
}

void Clocks::add_cpu(int cpu, int buffer, Nanos period) {
  for (Fd& event : open_in_scope(cpu_clock(period), {}, cpu, buffer)) {
    const int replaced = std::exchange(event_of_cpu_.try_emplace(cpu, -1).first->second, start(std::move(event)));
    std::erase_if(events_, [&](const Fd& old) { return old.get() == replaced; });
  }
}

void Clocks::set_period(int cpu, Nanos period) {
  if (const auto event = event_of_cpu_.find(cpu); event != event_of_cpu_.end())
    check(ioctl(event->second, PERF_EVENT_IOC_PERIOD, &period), "change the rate of a CPU clock");
}

void Clocks::add_threads(const Scope& threads, int cpu, int buffer, Nanos period) {
  for (Fd& event : open_in_scope(cpu_clock(period), threads, cpu, buffer)) start(std::move(event));
}

}  // namespace skewless::kernel
