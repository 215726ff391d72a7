#include "kernel/clocks.h"

#include <sys/ioctl.h>

#include "kernel/perf_event.h"

namespace skewless::kernel {
namespace {

perf_event_attr cpu_clock(Nanos period) {
  perf_event_attr clock = software_event(PERF_COUNT_SW_CPU_CLOCK);
  clock.sample_period = static_cast<__u64>(period);
  // The kernel limits samples between two scheduler ticks. An idle CPU has no ticks, and would soon be throttled.
  clock.exclude_idle = 1;
  return clock;
}

}  // namespace

Clocks::~Clocks() {
  // Closing would not be enough while a child, between its fork and its exec, has the descriptors too.
  for (const Fd& event : events_) ioctl(event.get(), PERF_EVENT_IOC_DISABLE, 0);
}

int Clocks::start(Fd event) {
  check(ioctl(event.get(), PERF_EVENT_IOC_SET_BPF, program_), "attach the BPF program to a CPU clock");
  check(ioctl(event.get(), PERF_EVENT_IOC_ENABLE, 0), "start a CPU clock");
  return events_.emplace_back(std::move(event)).get();
}

void Clocks::add_cpu(int cpu, int buffer) {
  Fd event = open_event(cpu_clock(period_), -1, cpu);
  if (!event && errno == ENODEV) return;  // it has gone offline
  if (!event) fail_to_open("a CPU clock");
  check(ioctl(event.get(), PERF_EVENT_IOC_SET_OUTPUT, buffer), "watch a CPU clock for throttling");
  event_of_cpu_[cpu] = start(std::move(event));
}

void Clocks::set_period(int cpu, Nanos period) {
  if (const auto event = event_of_cpu_.find(cpu); event != event_of_cpu_.end())
    check(ioctl(event->second, PERF_EVENT_IOC_PERIOD, &period), "change the rate of a CPU clock");
}

void Clocks::add_thread(Pid tid, int cpu) {
  perf_event_attr clock = cpu_clock(period_);
  clock.inherit = 1;
  Fd event = open_event(clock, tid, cpu);
  if (!event && errno == ESRCH) return;  // it has exited
  if (!event) fail_to_open("a thread's CPU clock");
  start(std::move(event));
}

}  // namespace skewless::kernel
