#include "kernel/scope.h"

#include <sys/ioctl.h>

#include "kernel/perf_event.h"

namespace skewless::kernel {

std::vector<Fd> open_in_scope(perf_event_attr event, const Scope& scope, int cpu, int buffer) {
  std::vector<Fd> events;
  const auto keep = [&](Fd opened) {
    if (!opened && (errno == ESRCH || errno == ENODEV)) return;
    if (!opened) fail_to_open("a perf event");
    check(ioctl(opened.get(), PERF_EVENT_IOC_SET_OUTPUT, buffer), "give a perf event its buffer");
    events.push_back(std::move(opened));
  };
  if (!scope.is_of_threads)
    keep(scope.cgroup < 0 ? open_event(event, -1, cpu) : open_event(event, scope.cgroup, cpu, PERF_FLAG_PID_CGROUP));
  event.inherit = 1;
  event.inherit_thread = scope.with_children ? 0 : 1;
  for (const auto& [pid, tid] : scope.threads) {
    Fd opened = open_event(event, tid, cpu);
    if (!opened && errno == EACCES)
      fail("cannot attach to {}: it is another user's process, or one that may not be traced. Run with sudo.", pid);
    keep(std::move(opened));
  }
  return events;
}

void set_enabled(const std::vector<Fd>& events, bool enabled) {
  for (const Fd& event : events) set_enabled(event.get(), enabled);
}

}  // namespace skewless::kernel
