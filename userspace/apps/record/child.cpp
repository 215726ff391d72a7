#include "apps/record/child.h"

#include <sys/wait.h>

#include <csignal>
#include <filesystem>

#include "core/base/files.h"
#include "core/process/procfs.h"

namespace skewless::session {
namespace {

// Perf events and BPF objects must end with the collector, and must not reach an unprivileged process.
void close_kernel_objects() {
  const std::vector<int> fds = process::list_ids("/proc/self/fd");
  if (fds.empty()) fail_to("list the open files", errno);
  for (const int fd : fds) {
    std::error_code closed;
    const std::string what = std::filesystem::read_symlink(path_of_fd(fd), closed);
    if (what.starts_with("anon_inode:")) close(fd);
  }
}

}  // namespace

Pid run_in_child(Observer& observer, const std::function<void()>& work) {
  const Pid child = check(fork(), "start a process");
  if (child != 0) return child;
  try {
    close_kernel_objects();
    work();
  } catch (const std::exception& error) {
    observer.notice(message_of(error));
    _exit(kExitFailure);
  }
  _exit(0);
}

Pid run_unprivileged(Observer& observer, const std::function<void()>& work) {
  return run_in_child(observer, [&] {
    drop_privileges();
    work();
  });
}

std::optional<bool> reap(Pid child, std::string_view job, Observer& observer) {
  int status = 0;
  if (waitpid(child, &status, WNOHANG) == 0) return std::nullopt;
  if (WIFSIGNALED(status))
    observer.notice(fmt::format("the process that was {} ended with signal {}{}.", job, WTERMSIG(status),
                                WTERMSIG(status) == SIGKILL ? ", as when the machine or cgroup is out of memory" : ""));
  return status == 0;
}

}  // namespace skewless::session
