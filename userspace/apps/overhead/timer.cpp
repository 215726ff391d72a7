#include "apps/overhead/timer.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <chrono>
#include <map>
#include <sstream>
#include <thread>

#include "apps/overhead/child.h"
#include "capture/kernel/perf_event.h"
#include "core/base/clock.h"
#include "core/base/command.h"
#include "core/base/files.h"
#include "core/process/procfs.h"

namespace skewless::overhead {
namespace {

Fd open_for_appending(const std::string& path) {
  return Fd(check(open(path.c_str(), O_WRONLY | O_APPEND | O_NOFOLLOW | O_CLOEXEC), "open " + path));
}

// Points one of our standard streams at a file for a while, for a child to inherit.
class Redirection {
 public:
  Redirection(int stream, const std::string& path) : stream_(stream), before_(fcntl(stream, F_DUPFD_CLOEXEC, 3)) {
    check(dup2(open_for_appending(path).get(), stream), "redirect the command's output");
  }
  Redirection(const Redirection&) = delete;
  ~Redirection() { dup2(before_.get(), stream_); }

 private:
  int stream_;
  Fd before_;
};

Nanos cpu_time_of(int who) {
  rusage usage{};
  getrusage(who, &usage);
  return cpu_time_in(usage);
}

// The kernel adds a child's time to no account if its parent ignores SIGCHLD. Empty without the right to perf events.
Fd count_time_of_tree(Pid pid) {
  perf_event_attr clock = kernel::software_event(PERF_COUNT_SW_TASK_CLOCK);
  clock.disabled = 0;
  clock.inherit = 1;
  clock.exclude_kernel = 1;  // so any user may open it, and it counts all the time anyway
  return kernel::open_event(clock, pid, -1);
}

Timing time_command(const TimerRequest& request) {
  // Orphans then come to us instead of init, and their CPU time with them.
  check(prctl(PR_SET_CHILD_SUBREAPER, 1), "adopt the command's orphans");
  const Redirection out(STDOUT_FILENO, request.keep_stdout ? request.folder + "/" + kStdoutFile : "/dev/null");
  const Redirection err(STDERR_FILENO, request.folder + "/" + kStderrFile);
  // What a prefix waited for before its exec is still on this process's account.
  const Nanos cpu_before = cpu_time_of(RUSAGE_CHILDREN);
  HeldCommand command(request.command, environment_for(invoking_user()), invoking_user());
  const Fd tree = request.counts_unwaited ? count_time_of_tree(command.pid()) : Fd();

  Timing timing{.start = now()};
  command.release();
  int status = 0;
  while (check(TEMP_FAILURE_RETRY(wait(&status)), "wait for the command") != command.pid()) continue;
  timing.end = now();
  timing.status = shell_status(status);
  // Helpers such as Python's resource tracker exit when they see that the command has.
  const Nanos deadline = timing.end + (request.counts_unwaited ? 250 * kMillisecond : 0);
  Pid orphan = 0;
  while ((orphan = waitpid(-1, nullptr, WNOHANG)) > 0 || (orphan == 0 && now() < deadline))
    if (orphan == 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  timing.left_processes = orphan == 0;
  timing.cpu = cpu_time_of(RUSAGE_CHILDREN) - cpu_before;
  timing.inside_cpu = timing.cpu;
  // The counter also has the time that a hypervisor stole, so it stands only where much is missing.
  if (const auto counted = tree ? kernel::read_event<Nanos>(tree.get()) : 0; counted > timing.cpu / 100 * 105)
    timing.cpu = counted;
  return timing;
}

std::map<Pid, Nanos> time_awake_by_thread(Pid pid) {
  std::map<Pid, Nanos> awake;
  for (const Pid tid : process::list_threads(pid)) {
    const process::SchedulerTimes times = process::read_scheduler_times(pid, tid);
    awake[tid] = times.running + times.runnable;
  }
  return awake;
}

Timing watch_process(const TimerRequest& request) {
  std::map<Pid, Nanos> awake_before = time_awake_by_thread(request.watched);
  const Nanos cpu_before = cpu_time_of_process(request.watched);
  Timing timing{.start = now()};
  std::this_thread::sleep_for(std::chrono::nanoseconds(request.window));
  timing.cpu = cpu_time_of_process(request.watched) - cpu_before;
  timing.end = now();
  for (const auto& [tid, awake] : time_awake_by_thread(request.watched))
    timing.is_saturated |= awake - awake_before[tid] > (timing.end - timing.start) / 10 * 9;
  return timing;
}

std::uint64_t status_field(const std::string& status, const std::string& label) {
  return std::strtoull(line_after(status, label).value_or("").c_str(), nullptr, 10);
}

std::uint64_t peak_memory_of_ancestors(Pid runner) {
  std::uint64_t bytes = 0;
  for (Pid pid = getppid(); pid > 1 && pid != runner;) {
    const std::string status = read_file(fmt::format("/proc/{}/status", pid)).value_or("");
    bytes += status_field(status, "VmHWM:") * kKiB;
    pid = static_cast<Pid>(status_field(status, "PPid:"));
  }
  return bytes;
}

}  // namespace

void time_workload(const TimerRequest& request) {
  // A prefix may have closed the standard streams, whose numbers the files below must not take.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
    if (fcntl(stream, F_GETFD) < 0) check(open("/dev/null", O_RDWR), "open /dev/null");
  const Fd report = open_for_appending(request.folder + "/" + kTimingFile);
  const Timing timing = request.watched != 0 ? watch_process(request) : time_command(request);
  const std::string line =
      fmt::format("{} {} {} {} {} {} {:d} {:d}\n", timing.start, timing.end, timing.cpu,
                  timing.inside_cpu + cpu_time_of(RUSAGE_SELF), peak_memory_of_ancestors(request.runner), timing.status,
                  timing.left_processes, timing.is_saturated);
  if (!write_all(report.get(), line)) check(-1, "write the timing");
}

std::optional<Timing> parse_timing(const std::string& text) {
  std::istringstream line(text);
  Timing timing;
  line >> timing.start >> timing.end >> timing.cpu >> timing.inside_cpu >> timing.outside_memory_bytes >>
      timing.status >> timing.left_processes >> timing.is_saturated;
  return line && timing.start >= 0 && timing.end > timing.start ? std::optional(timing) : std::nullopt;
}

Nanos cpu_time_of_process(Pid pid) {
  const std::string status = read_file(fmt::format("/proc/{}/status", pid)).value_or("");
  // An exited process keeps its clock until its parent waits for it.
  const bool exited = status.find("\nState:\tZ") != std::string::npos && status_field(status, "Threads:") <= 1;
  clockid_t clock{};
  timespec time{};
  if (exited || clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) != 0)
    fail("there is no process {}: it has exited, or never was. Give the pid of a running process.", pid);
  return to_nanos(time);
}

}  // namespace skewless::overhead
