#include "read/profile/merge_tasks.h"

#include <fmt/core.h>

#include <algorithm>

namespace skewless::profile {
namespace {

// 0 stands for a time outside the capture.
template <typename Task>
Task on_unix_time(Task task, const Account& account) {
  if (task.start != 0) task.start = account.to_unix(task.start);
  if (task.end != 0) task.end = account.to_unix(task.end);
  return task;
}

// Its start is on its host's own clock, which is the same in each recording.
template <typename Task>
std::string task_identity(std::uint32_t owner, Pid number, const Task& task) {
  return fmt::format("{} {} {} {}", owner, number, task.start, task.name);
}

}  // namespace

TaskMerger::TaskMerger(const MergeOptions& options, Profile& sum) : options_(options), sum_(sum) {
  sum.origins.clear();
}

std::uint32_t TaskMerger::origin_of(const Profile& part) {
  const Origin& origin = part.origins.front();
  std::string key = origin.host;
  for (const recording::Label& label : origin.labels) key += '\n' + label.key + '\n' + label.value;
  const auto [found, is_new] = origins_.try_emplace(key, next_id(sum_.origins));
  if (is_new) sum_.origins.push_back(origin);
  return found->second;
}

TaskMerger::Place TaskMerger::place_in(Table& table, std::size_t size, const std::string& identity,
                                       const std::string& name, bool has_ended) {
  // The page lists no more than a hundred threads by their ids anyway.
  const std::size_t room = options_.detail == Detail::graph ? 200 : 5'000;
  const auto next = static_cast<std::uint32_t>(size);
  const auto [known, is_new] = table.by_identity.try_emplace(identity, next);
  const bool by_name = options_.merge_by_name || size >= room;
  if (is_new && by_name) known->second = table.by_name.try_emplace(name, next).first->second;
  const Place place{known->second, is_new && known->second != next};
  ran_out_of_room_ |= place.joins && !options_.merge_by_name && options_.detail != Detail::graph;
  if (by_name && has_ended) table.by_identity.erase(known);
  return place;
}

void TaskMerger::add(const Profile& part) {
  const std::uint32_t origin = origin_of(part);
  process_ids_.clear();
  for (const Process& process : part.processes) {
    const std::string where = '\n' + process.cgroup.container_title();
    const auto [id, joins] = place_in(processes_, sum_.processes.size(),
                                      task_identity(origin, process.pid, process) + where + process.cgroup.path,
                                      fmt::format("{} {}{}", origin, process.name, where), process.end != 0);
    process_ids_.push_back(id);
    Process added = on_unix_time(process, part.account);
    if (id == sum_.processes.size()) {
      added.origin = origin;
      added.threads.clear();
      sum_.processes.push_back(std::move(added));
      continue;
    }
    Process& known = sum_.processes[id];
    known.start = std::min(known.start, added.start);
    known.end = added.end == 0 ? 0 : std::max(known.end, added.end);
    known.exit_status = added.exit_status;
    if (joins) ++known.merged;
    if (known.merged == 1) continue;
    known.cgroup.keep_common(added.cgroup);
    known.command.clear();
    known.exit_status = -1;
  }

  thread_ids_.clear();
  for (const Thread& thread : part.threads) {
    const ProcessId owner = process_ids_[thread.process];
    const ThreadId id = place_in(threads_, sum_.threads.size(), task_identity(owner, thread.tid, thread),
                                 fmt::format("{} {}", owner, thread.name), thread.end != 0)
                            .id;
    thread_ids_.push_back(id);
    const Thread added = on_unix_time(thread, part.account);
    if (id == sum_.threads.size()) {
      sum_.threads.push_back({.process = owner, .tid = added.tid, .name = added.name, .start = added.start});
      std::vector<ThreadId>& threads = sum_.processes[owner].threads;
      threads.push_back(id);
      if (added.tid == sum_.processes[owner].pid) std::swap(threads.front(), threads.back());
    }
    Thread& known = sum_.threads[id];
    known.start = std::min(known.start, added.start);
    known.end = added.end == 0 ? 0 : std::max(known.end, added.end);
    known.samples += added.samples;
    known.cost_ns += added.cost_ns;
    known.markers += added.markers;
  }
  add_waiting_tasks(part, origin);
}

void TaskMerger::add_waiting_tasks(const Profile& part, std::uint32_t origin) {
  Waits& waits = sum_.waits;
  std::vector<std::uint32_t> program_ids;
  for (const Program& program : part.waits.programs) {
    const auto [found, is_new] =
        programs_.try_emplace(task_identity(origin, program.pid, program), next_id(waits.programs));
    if (is_new) waits.programs.emplace_back();
    waits.programs[found->second] = on_unix_time(program, part.account);
    program_ids.push_back(found->second);
  }
  task_ids_.clear();
  for (const Task& task : part.waits.tasks) {
    Task added = on_unix_time(Task{program_ids[task.program], task.tid, task.creator, task.name, task.start, task.end},
                              part.account);
    if (task.thread) added.thread = thread_ids_[*task.thread];
    const auto [found, is_new] = tasks_.try_emplace(task_identity(added.program, task.tid, task), next_id(waits.tasks));
    task_ids_.push_back(found->second);
    if (is_new)
      waits.tasks.push_back(std::move(added));
    else
      waits.tasks[found->second].end = added.end;
  }
}

}  // namespace skewless::profile
