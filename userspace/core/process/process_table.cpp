#include "core/process/process_table.h"

#include <algorithm>
#include <map>

#include "core/process/host.h"

namespace skewless::process {
namespace {

std::shared_ptr<Thread> running_thread(const Process& process, Pid tid) {
  const auto found = process.running.find(tid);
  return found == process.running.end() ? nullptr : found->second.lock();
}

bool is_known(const Process& process, const Mapping& mapping) {
  const Mapping* known = process.memory.find(mapping.start, INT64_MAX);
  return known != nullptr && known->end >= mapping.end && known->backing->inode == mapping.backing->inode &&
         (mapping.backing->inode == 0 || known->to_file(mapping.start) == mapping.offset);
}

bool is_alive(const Host& host, Pid pid) {
  const auto runs = [&](Pid tid) {
    const auto task = host.task(pid, tid);
    return task && !task->exited;
  };
  return runs(pid) || std::ranges::any_of(host.threads(pid), runs);
}

}  // namespace

std::shared_ptr<Process> ProcessTable::begin_process(Pid pid, Pid parent, std::string name, Nanos start,
                                                     const Process* from) {
  auto process = std::make_shared<Process>(Process{.id = ++last_process_id_,
                                                   .pid = pid,
                                                   .parent = parent,
                                                   .name = std::move(name),
                                                   .start = start,
                                                   .first_thread_id = ++last_thread_id_});
  // Until it is known as whom a process runs, only files that anyone may read are read for it.
  constexpr uid_t kNobody = 65534;
  process->origin = from != nullptr ? from->origin : Origin{.user = User{.uid = kNobody, .gid = kNobody}};
  process->origin.pid_in_namespace = from != nullptr && from->pid == pid ? from->origin.pid_in_namespace : pid;
  if (from != nullptr) process->cgroup = from->cgroup;
  process->known_target = from == nullptr || from->known_target;
  end_process(pid, start);
  running_[pid] = process;
  for (Observer* observer : observers_) observer->began(*process);
  return process;
}

const std::shared_ptr<Thread>& ProcessTable::begin_thread(const std::shared_ptr<Process>& process, Pid tid,
                                                          std::string name, Nanos start, Pid creator) {
  end_thread(*process, tid, start);
  const std::uint32_t id = tid == process->pid ? process->first_thread_id : ++last_thread_id_;
  const auto& thread = threads_[tid].emplace_back(
      std::make_shared<Thread>(Thread{id, tid, std::move(name), start, 0, process, creator}));
  if (tid == process->pid) process->creator = creator;
  process->running[tid] = thread;
  return thread;
}

void ProcessTable::end_thread(Process& process, Pid tid, Nanos time) {
  const std::shared_ptr<Thread> thread = running_thread(process, tid);
  if (!thread) return;
  process.running.erase(tid);
  thread->end = time;
  ended_threads_.push_back(thread);
  for (Observer* observer : observers_) observer->changed(*thread);
}

void ProcessTable::end_process(Pid pid, Nanos time) {
  const auto entry = running_.extract(pid);
  if (entry.empty()) return;
  Process& process = *entry.mapped();
  process.end = time;
  while (!process.running.empty()) end_thread(process, process.running.begin()->first, time);
  ended_processes_.push_back(entry.mapped());
  for (Observer* observer : observers_) observer->ended(process);
}

void ProcessTable::add_mapping(const std::shared_ptr<Process>& process, const Mapping& mapping) {
  if (mapping.backing->inode != 0 && std::exchange(process->is_loading, false))
    mapping.backing->is_program = mapping.backing->mapper != 0;
  for (const Mapping& piece : host_.without_copied_code(*process, mapping)) {
    if (!process->memory.map(piece)) continue;
    process->maps_late = process->maps_late || piece.since > process->start + kSecond;
    if (piece.since != 0 && process->memory.last_replacement() == piece.since)
      replacements_.emplace_back(piece.since, process);
    for (Observer* observer : observers_) observer->mapped(*process, piece);
  }
}

void ProcessTable::on_fork(const TaskEvent& event, const Forked& fork) {
  const auto parent = running_.find(fork.parent_pid);
  if (parent == running_.end()) {
    if (event.pid == event.tid) end_process(event.pid, event.time);
    return;
  }
  const std::shared_ptr<Process> from = parent->second;
  const std::shared_ptr<Thread> creator = running_thread(*from, fork.parent_tid);
  const std::string name = creator ? creator->name : from->name;
  if (event.pid == fork.parent_pid) {
    // It is there already if it began while /proc was being read.
    if (!from->running.contains(event.tid)) begin_thread(from, event.tid, name, event.time, fork.parent_tid);
  } else if (event.pid == event.tid && others_ != OtherProcesses::ignore_even_children) {
    const auto child = begin_process(event.pid, fork.parent_pid, name, event.time, from.get());
    child->memory = from->memory.forked();
    child->command = from->command;
    begin_thread(child, event.tid, name, event.time, fork.parent_tid);
  }
}

void ProcessTable::on_exec(const TaskEvent& event, const std::string& name) {
  Process* before = find_running(event.pid);
  if (before == nullptr && others_ <= OtherProcesses::ignore) return;
  if (before != nullptr) before->ended_by_exec = true;
  const Pid creator = before != nullptr ? before->creator : 0;
  const auto process = begin_process(event.pid, before != nullptr ? before->parent : 0, name, event.time, before);
  if (before == nullptr) process->known_target = others_ == OtherProcesses::are_targets;
  process->is_loading = true;
  begin_thread(process, event.pid, name, event.time, creator);
}

// The kernel detaches a task's own perf events when it executes a set-uid or unreadable program, and reports that as an
// exit, before the program is mapped. An exec that fails at that point looks the same, until no mapping follows.
void ProcessTable::on_exit(const TaskEvent& event, const std::shared_ptr<Process>& process) {
  if (process->is_loading && event.tid == event.pid && !std::exchange(process->was_detached, true)) {
    doubtful_exits_.emplace_back(event.time, process);
    return;
  }
  end_thread(*process, event.tid, event.time);
  if (process->running.empty()) end_process(event.pid, event.time);
}

void ProcessTable::apply(const TaskEvent& event) {
  if (event.pid <= 0) return;  // not in our namespace
  const auto found = running_.find(event.pid);
  const std::shared_ptr<Process> process = found == running_.end() ? nullptr : found->second;
  if (process && event.time < process->read_time) return;

  const auto* renamed = std::get_if<Renamed>(&event.what);
  if (const auto* fork = std::get_if<Forked>(&event.what)) return on_fork(event, *fork);
  if (renamed != nullptr && renamed->by_exec) return on_exec(event, renamed->name);
  if (!process) return;
  if (const auto* mapping = std::get_if<Mapping>(&event.what)) return add_mapping(process, *mapping);
  if (renamed == nullptr) return on_exit(event, process);
  if (const auto thread = running_thread(*process, event.tid)) {
    thread->name = renamed->name;
    if (event.tid == event.pid || process->name.empty()) process->name = renamed->name;
    for (Observer* observer : observers_) observer->changed(*thread);
  }
}

void ProcessTable::read(Pid pid, Nanos since) {
  const Nanos read_time = host_.now();
  const std::optional<TaskStatus> first = host_.task(pid, pid);
  std::map<Pid, std::string> names;
  for (const Pid tid : host_.threads(pid))
    if (const auto task = tid == pid ? first : host_.task(pid, tid); task && !task->exited) names[tid] = task->name;
  if (!first || names.empty()) return end_process(pid, read_time);

  const auto found = running_.find(pid);
  const bool is_new = found == running_.end();
  const auto process = is_new ? begin_process(pid, first->parent, first->name, 0, nullptr) : found->second;
  process->read_time = read_time;
  process->name = first->name;
  for (const auto& [tid, thread] : std::unordered_map(process->running))
    if (!names.contains(tid)) end_thread(*process, tid, read_time);
  for (auto& [tid, name] : names) {
    const auto thread = running_thread(*process, tid);
    if (!thread) {
      begin_thread(process, tid, std::move(name), is_new ? 0 : since);
    } else if (thread->name != name) {
      thread->name = std::move(name);
      for (Observer* observer : observers_) observer->changed(*thread);
    }
  }
  process->origin = host_.origin(process->running_tid(), process->origin).value_or(process->origin);
  read_cgroup(*process);
  if (reads_commands_ && process->command.empty()) process->command = read_command(process->running_tid());
  if (process->start == 0 && process->age == 0) process->age = host_.age(process->pid);
  const Nanos mapped_since = is_new ? 0 : std::max(since, process->memory.last_replacement());
  std::vector<Mapping> mappings = host_.mappings(process->running_tid(), mapped_since);
  std::erase_if(mappings, [&](const Mapping& mapping) { return is_known(*process, mapping); });
  for (const Mapping& original : find_originals(*process, mappings))
    if (!is_known(*process, original)) add_mapping(process, original);
  for (const Mapping& mapping : mappings) add_mapping(process, mapping);
}

void ProcessTable::read_all_again(Nanos since) {
  for (const auto& [pid, process] : std::unordered_map(running_)) read(pid, since);
}

void ProcessTable::look_for_vanished(Nanos time) {
  for (const auto& [pid, process] : running_) {
    if (is_alive(host_, pid)) return;
    vanished_.emplace_back(time, process);
  }
}

void ProcessTable::look_for_unmapped(Nanos time) {
  for (const auto& [pid, process] : running_) {
    if (!process->maps_late) continue;
    // There are none if the process is gone, or may not be read.
    const std::vector<Mapping> present = host_.mappings(process->running_tid(), time);
    if (!present.empty() && process->memory.note_unmapped(present, time)) replacements_.emplace_back(time, process);
  }
}

const std::shared_ptr<Thread>* ProcessTable::find_thread(Pid pid, Pid tid, Nanos time) const {
  const auto owners = threads_.find(tid);
  if (owners == threads_.end()) return nullptr;
  for (auto thread = owners->second.rbegin(); thread != owners->second.rend(); ++thread)
    if ((*thread)->start <= time && (*thread)->process->pid == pid) return &*thread;
  return nullptr;
}

void ProcessTable::update_origin(Process& process) {
  constexpr int kMostGenerations = 32;
  Process* asked = &process;
  for (int generation = 0; generation < kMostGenerations; ++generation) {
    const auto origin = asked->end == 0 ? host_.origin(asked->running_tid(), asked->origin) : std::nullopt;
    if (origin) asked->origin = *origin;
    if (origin || asked->origin.root) break;
    const auto* parent = find_thread(asked->parent, asked->parent, asked->start);
    if (parent == nullptr) break;
    asked = (*parent)->process.get();
  }
  process.origin.root = asked->origin.root;
}

bool ProcessTable::set_cgroup(Process& process, const CgroupPath& path) {
  // Version 1 shows the root for a task that is exiting, and version 2 knows nothing of version 1.
  if (path.text.empty() || (path.text == "/" && process.cgroup && process.cgroup->is_version_1)) return false;
  process.cgroup_time = host_.now();
  const std::shared_ptr<KnownCgroup>& cgroup = host_.cgroups.at(path);
  return std::exchange(process.cgroup, cgroup) != cgroup;
}

bool ProcessTable::read_cgroup(Process& process) {
  return process.end == 0 && set_cgroup(process, host_.cgroup(process.running_tid()));
}

const std::shared_ptr<Thread>& ProcessTable::thread_at(Pid pid, Pid tid, Nanos time) {
  if (const auto* known = find_thread(pid, tid, time)) return *known;
  if (!running_.contains(pid)) {
    read(pid, time);
    if (const auto* found = find_thread(pid, tid, time)) return *found;
  }

  // No exit may ever be reported for a thread that /proc does not show, so it ends here.
  const auto task = host_.task(pid, tid);
  const auto found = running_.find(pid);
  const bool orphan = found == running_.end();
  const auto process = orphan ? begin_process(pid, 0, "[unknown]", 0, nullptr) : found->second;
  const auto& thread = begin_thread(process, tid, task ? task->name : process->name, 0);
  if (orphan)
    end_process(pid, host_.now());
  else if (!task || task->exited)
    end_thread(*process, tid, host_.now());
  return thread;
}

Process* ProcessTable::find_running(Pid pid) const {
  const auto found = running_.find(pid);
  return found == running_.end() ? nullptr : found->second.get();
}

void ProcessTable::forget_before(Nanos time) {
  for (; !doubtful_exits_.empty() && doubtful_exits_.front().first < time; doubtful_exits_.pop_front()) {
    const auto process = doubtful_exits_.front().second.lock();
    if (process && process->is_loading && process->end == 0) end_process(process->pid, doubtful_exits_.front().first);
  }
  for (; !vanished_.empty() && vanished_.front().first < time; vanished_.pop_front())
    if (const auto process = vanished_.front().second.lock(); process && process->end == 0)
      end_process(process->pid, vanished_.front().first);
  for (; !ended_threads_.empty() && ended_threads_.front()->end < time; ended_threads_.pop_front()) {
    const std::shared_ptr<Thread>& thread = ended_threads_.front();
    auto& owners = threads_[thread->tid];
    std::erase(owners, thread);
    if (owners.empty()) threads_.erase(thread->tid);
    for (Observer* observer : observers_) observer->thread_forgotten(*thread);
  }
  for (; !ended_processes_.empty() && ended_processes_.front()->end < time; ended_processes_.pop_front())
    for (Observer* observer : observers_) observer->process_forgotten(*ended_processes_.front());
  for (; !replacements_.empty() && replacements_.front().first < time; replacements_.pop_front()) {
    const auto process = replacements_.front().second.lock();
    if (process && process->memory.forget_before(time))
      for (Observer* observer : observers_) observer->unmapped(*process);
  }
}

}  // namespace skewless::process
