#include "apps/record/launched_command.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>
#include <map>

#include "apps/record/heap_library.h"
#include "capture/setup/capture.h"
#include "core/process/procfs.h"

namespace skewless::session {

LaunchedCommand::LaunchedCommand(const Request& request, markers::Collector& markers, Observer& observer)
    : observer_(observer) {
  const std::optional<User> user = request.as_root ? std::nullopt : invoking_user();
  Environment environment = environment_for(user);
  if (request.jit) {
    jit_.emplace(environment, user, capture::expects_bpf(request.sampling));
    observer_.detail("--jit added to the command's environment: " + jit_->added());
  }
  if (request.sampling.heap_interval != 0 && request.targets_command()) {
    heap_program_ = find_executable(request.command.front(), environment, user);
    heap_library_ = install_heap_library(user);
    preload_heap_library(heap_library_, request.sampling.heap_interval, environment);
    if (request.paused)
      observer_.notice(notices_.emplace_back(
          "--heap sees nothing during a pause, so only blocks allocated since SIGUSR1 can be live."));
  }
  markers.prepare_launch(environment, user);
  held_.emplace(request.command, environment, user);
}

bool LaunchedCommand::has_exited() {
  int status = 0;
  if (!status_ && waitpid(pid(), &status, WNOHANG) == pid()) status_ = shell_status(status);
  return status_.has_value();
}

bool LaunchedCommand::exits_within(Nanos time) {
  const Fd handle(static_cast<int>(syscall(SYS_pidfd_open, pid(), 0)));
  pollfd exit{handle.get(), POLLIN};
  poll(&exit, 1, static_cast<int>(time / kMillisecond));
  return has_exited();
}

int LaunchedCommand::end(int signal, bool delivered) {
  constexpr Nanos kGrace = 2 * kSecond;
  if (has_exited()) return *status_;
  if (signal != 0 && signal != SIGTERM) {
    if (!delivered) kill(pid(), signal);
    if (exits_within(kGrace)) return *status_;
  }
  kill(pid(), SIGTERM);
  if (!exits_within(kGrace))
    observer_.notice(fmt::format("the command has not ended after SIGTERM, and runs on as pid {}.", pid()));
  // That it was stopped when the time was up is no failure of the command's.
  const int status = status_.value_or(128 + (signal != 0 ? signal : SIGTERM));
  return signal == 0 && status == 128 + SIGTERM ? 0 : status;
}

std::string describe_leftovers(const std::vector<Pid>& pids) {
  std::map<Pid, process::TaskStatus> running;
  for (const Pid pid : pids) {
    const auto task = process::read_task(pid, pid);
    // A first thread may exit before the others.
    if (task && (!task->exited || process::list_threads(pid).size() > 1)) running.emplace(pid, *task);
  }
  std::vector<Pid> roots;
  for (const auto& [pid, task] : running)
    if (!running.contains(task.parent)) roots.push_back(pid);
  if (roots.empty()) return {};
  return fmt::format(
      "the command has exited, but {} (pid {}){} still running. To follow what a command leaves behind, add "
      "-d SECONDS; to sample it now: skewless record -p {}",
      running.at(roots.front()).name, roots.front(),
      running.size() == 1 ? " is" : fmt::format(" and {} more are", running.size() - 1), fmt::join(roots, ","));
}

}  // namespace skewless::session
