#include "capture/kernel/scope.h"

#include <sys/ioctl.h>

#include <algorithm>
#include <iterator>

#include "capture/kernel/perf_event.h"
#include "capture/kernel/perf_rights.h"
#include "core/base/clock.h"

namespace skewless::kernel {

void keep_ticks_apart(Nanos period) {
  constexpr Nanos kLongerThanATick = 250 * kMicrosecond;
  static const Nanos cpus = sysconf(_SC_NPROCESSORS_ONLN);
  thread_local Nanos next = 0;
  // A sleep would not be exact enough.
  while (now() < next) continue;
  next = now() + std::min(period / cpus, kLongerThanATick);
}

std::span<const Fd> ScopeEvents::open(perf_event_attr event, const Scope& scope, int cpu, int buffer) {
  std::vector<Fd>& events = by_cpu_and_process_[cpu][scope.process];
  events.clear();
  const auto keep = [&](Fd opened) {
    if (!opened && (errno == ESRCH || errno == ENODEV)) return;
    if (!opened) fail_to_open("a perf event");
    check(ioctl(opened.get(), PERF_EVENT_IOC_SET_OUTPUT, buffer), "give a perf event its buffer");
    events.push_back(std::move(opened));
  };
  if (scope.process == 0 && scope.cgroups.empty()) keep(open_event(event, -1, cpu));
  for (const int cgroup : scope.cgroups) keep(open_event(event, cgroup, cpu, PERF_FLAG_PID_CGROUP));
  event.inherit = 1;
  event.inherit_thread = scope.with_children ? 0 : 1;
  for (const Pid tid : scope.threads) {
    Fd opened = open_event(event, tid, cpu);
    if (!opened && errno == EACCES)
      fail("cannot attach to {}: it is another user's process, or one that may not be traced. Run with sudo.",
           scope.process);
    keep(std::move(opened));
  }
  return events;
}

std::vector<int> ScopeEvents::on_cpu(int cpu) const {
  std::vector<int> fds;
  if (const auto found = by_cpu_and_process_.find(cpu); found != by_cpu_and_process_.end())
    for (const auto& [process, events] : found->second)
      for (const Fd& event : events) fds.push_back(event.get());
  return fds;
}

std::vector<int> ScopeEvents::all() const {
  std::vector<int> fds;
  for (const auto& [cpu, processes] : by_cpu_and_process_) std::ranges::copy(on_cpu(cpu), std::back_inserter(fds));
  return fds;
}

void ScopeEvents::set_period(int cpu, Nanos period) const {
  for (const int event : on_cpu(cpu))
    check(ioctl(event, PERF_EVENT_IOC_PERIOD, &period), "change the rate of a CPU clock");
}

void ScopeEvents::set_enabled(bool enabled) const {
  for (const int event : all()) kernel::set_enabled(event, enabled);
}

}  // namespace skewless::kernel
