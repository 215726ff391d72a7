#include "read/profile/tasks.h"

#include <algorithm>

#include "core/base/text.h"

namespace skewless::profile {
namespace {

template <typename Task, typename Recorded>
void extend_lifetime(Task& task, const Recorded& other) {
  task.start = std::min(task.start, other.start);
  task.end = task.end == 0 || other.end == 0 ? 0 : std::max(task.end, other.end);
}

}  // namespace

TaskIds add_tasks(const Catalog& catalog, const Filters& filters, Profile& profile) {
  TaskIds ids;
  // A container's first processes may end before its runtime has written its name down.
  std::unordered_map<std::string, const Cgroup*> named;
  for (const auto& [id, process] : catalog.processes)
    if (!process.cgroup.container.empty()) named[process.cgroup.container_id] = &process.cgroup;
  std::map<std::pair<std::string, std::string>, ProcessId> processes_by_name;
  for (const auto& [id, process] : catalog.processes) {
    if (!filters.pids.empty() && !filters.pids.contains(process.pid)) continue;
    Cgroup cgroup = process.cgroup;
    if (const auto found = named.find(cgroup.container_id); found != named.end()) {
      cgroup.container = found->second->container;
      cgroup.pod = found->second->pod;
      cgroup.pod_namespace = found->second->pod_namespace;
    }
    std::apply([](auto&... text) { ((text = printable(text)), ...); }, cgroup.fields());
    if (!filters.cgroups.empty() && !filters.cgroups.holds(cgroup)) continue;
    ProcessId index = next_id(profile.processes);
    if (filters.merge_by_name)
      index = processes_by_name.try_emplace({process.name, cgroup.container_title()}, index).first->second;
    if (index == profile.processes.size()) {
      profile.processes.push_back({.pid = process.pid,
                                   .name = process.name,
                                   .start = process.start,
                                   .end = process.end,
                                   .parent = process.parent,
                                   .command = printable(shell_words(process.command)),
                                   .exit_status = process.exit_status,
                                   .cgroup = std::move(cgroup),
                                   .age = process.age,
                                   .has_exact_inlining = catalog.with_exact_inlining.contains(id)});
    } else {
      Process& merged = profile.processes[index];
      extend_lifetime(merged, process);
      ++merged.merged;
      merged.cgroup.keep_common(cgroup);
      merged.command.clear();
      merged.exit_status = -1;
    }
    ids.processes[id] = index;
  }

  std::map<std::pair<ProcessId, std::string>, ThreadId> threads_by_name;
  for (const auto& [id, thread] : catalog.threads) {
    ids.tasks.emplace(id, next_id(ids.tasks));
    const auto owner = ids.processes.find(thread.process);
    if (owner == ids.processes.end() || (filters.thread && !filters.thread(thread.name))) continue;
    Process& process = profile.processes[owner->second];
    ThreadId index = next_id(profile.threads);
    if (filters.merge_by_name) index = threads_by_name.try_emplace({owner->second, thread.name}, index).first->second;
    if (index == profile.threads.size()) {
      profile.threads.push_back(
          {.process = owner->second, .tid = thread.tid, .name = thread.name, .start = thread.start, .end = thread.end});
      process.threads.push_back(index);
    } else {
      extend_lifetime(profile.threads[index], thread);
    }
    if (thread.tid == process.pid) {
      profile.threads[index].tid = thread.tid;
      std::iter_swap(process.threads.begin(), std::ranges::find(process.threads, index));
    }
    ids.threads[id] = index;
  }
  return ids;
}

}  // namespace skewless::profile
