#include "capture/kernel/perf_rights.h"

#include <sched.h>

#include "capture/kernel/perf_event.h"
#include "core/base/files.h"

namespace skewless::kernel {
namespace {

// Levels above 2 are Debian's and Ubuntu's own. Debian's kernels then ask for CAP_SYS_ADMIN before anything else.
void require_no_paranoia(int cause) {
  const int level = std::atoi(read_file("/proc/sys/kernel/perf_event_paranoid").value_or("").c_str());
  if (level > 2 && cause == EACCES)
    fail(
        "cannot sample: kernel.perf_event_paranoid is {}, which keeps perf events from users without CAP_SYS_ADMIN; "
        "CAP_PERFMON is not enough. Run with sudo, or lower it once: sudo sysctl kernel.perf_event_paranoid=2",
        level);
}

Fd try_clock(bool in_kernel, Pid tid, int cpu) {
  perf_event_attr clock = cpu_clock(kSecond);
  clock.exclude_kernel = in_kernel ? 0 : 1;
  return open_event(clock, tid, cpu);
}

}  // namespace

void fail_to_open(std::string_view what) {
  const int cause = errno;
  require_no_paranoia(cause);
  fail("cannot open {}: {}. {}", what, reason(cause),
       cause == EMFILE ? "Raise the limit on open files (ulimit -Hn)." : "Run 'skewless doctor' for the cause.");
}

void require_perf_events() {
  if (try_clock(false, 0, -1)) return;
  const int cause = errno;
  if (cause != EACCES && cause != EPERM && cause != ENOSYS) fail_to_open("a perf event");
  require_no_paranoia(cause);
  fail(
      "cannot sample: a seccomp filter or a security module refuses perf_event_open. Allow it, as Docker's --cap-add "
      "PERFMON does.");
}

void require_cpu_events() {
  if (try_clock(false, -1, sched_getcpu())) return;
  if (errno != EACCES) fail_to_open("a perf event");
  fail(
      "cannot sample other users' processes, as --all and --cgroup do: permission denied. Run with sudo, or give a "
      "command or -p.");
}

bool has_events_for_cgroup_v2() {
  // The lines are "NAME HIERARCHY ...", and the hierarchy of v2 is 0.
  const std::string controllers = read_file("/proc/cgroups").value_or("");
  return controllers.find("\nperf_event\t") == controllers.find("\nperf_event\t0\t");
}

bool may_sample_kernel() { return static_cast<bool>(try_clock(true, 0, -1)); }

}  // namespace skewless::kernel
