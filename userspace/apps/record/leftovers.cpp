#include "apps/record/leftovers.h"

#include <fmt/format.h>

#include <map>

#include "core/process/procfs.h"

namespace skewless::session {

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
