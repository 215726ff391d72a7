#include "read/import/tasks.h"

#include <limits>
#include <utility>

#include "core/base/error.h"

namespace skewless::importing {
namespace {

constexpr std::size_t kMostTasks = 1 << 19;
constexpr std::size_t kMostMappings = 1 << 21;
constexpr std::size_t kLongestTaskName = 64;
constexpr Pid kLowestId = std::numeric_limits<Pid>::min();
// A task is still sampled on its way out, after the record of its exit.
constexpr Nanos kLongestExit = 2 * kSecond;

[[noreturn]] void fail_too_many(const char* things) {
  fail("cannot convert the perf.data: it has too many {} at once. Record fewer processes.", things);
}

}  // namespace

std::shared_ptr<Image> Tasks::begin_image(Pid pid, Pid parent, const std::string& name, Nanos time) {
  auto image = std::make_shared<Image>(
      Image{.record = {.id = ++last_process_, .pid = pid, .parent = parent, .name = name, .start = time},
            .first_thread = ++last_thread_});
  for (auto old = tasks_.lower_bound({pid, kLowestId}); old != tasks_.end() && old->first.first == pid;) {
    end(old->second, time);
    forget(old++);
  }
  return image;
}

Task& Tasks::begin_task(const std::shared_ptr<Image>& image, Pid tid, const std::string& name, Nanos time) {
  if (tasks_.size() == kMostTasks) fail_too_many("threads");
  const Pid pid = image->record.pid;
  ++image->running_threads;
  image->record.end = 0;
  const auto [entry, is_new] = tasks_.try_emplace({pid, tid});
  if (!is_new) end(entry->second, time);
  const recording::ThreadId id = tid == pid ? image->first_thread : ++last_thread_;
  return entry->second = {{.id = id, .process = image->record.id, .tid = tid, .name = name, .start = time}, image};
}

void Tasks::end(Task& task, Nanos time) {
  if (task.record.end != 0) return;
  task.record.end = std::max<Nanos>(time, 1);
  if (--task.image->running_threads == 0) task.image->record.end = task.record.end;
  changed_(task);
}

void Tasks::forget(std::map<TaskId, Task>::iterator task) {
  if (task->second.image.use_count() == 1) mappings_ -= task->second.image->own_mappings;
  tasks_.erase(task);
}

void Tasks::forget_ended_before(Nanos time) {
  for (; !ended_.empty() && (ended_.front().second < time || ended_.size() > kMostTasks / 2); ended_.pop_front())
    if (const auto task = tasks_.find(ended_.front().first);
        task != tasks_.end() && task->second.record.end == ended_.front().second)
      forget(task);
}

Task& Tasks::find(Pid pid, Pid tid) {
  if (const auto known = tasks_.find({pid, tid}); known != tasks_.end()) return known->second;
  const auto sibling = tasks_.lower_bound({pid, kLowestId});
  const std::shared_ptr<Image> image = sibling != tasks_.end() && sibling->first.first == pid
                                           ? sibling->second.image
                                           : begin_image(pid, 0, pid == 0 ? "swapper" : "", 0);
  const Nanos ended = image->record.end;
  Task& task = begin_task(image, tid, image->record.name, 0);
  // The last moments of a thread have a tid of -1.
  if (ended != 0) {
    end(task, ended);
    ended_.emplace_back(TaskId{pid, tid}, ended);
  }
  return task;
}

void Tasks::fork(const PerfRecord& record, const PerfFork& fork) {
  const Nanos time = fork.was_running ? 0 : record.time;
  if (record.pid != record.tid) {
    const Task& creator = find(record.pid, fork.parent_pid == record.pid ? fork.parent_tid : record.pid);
    begin_task(std::shared_ptr(creator.image), record.tid, std::string(creator.record.name), time);
    return;
  }
  const Task* creator = fork.was_running ? nullptr : &find(fork.parent_pid, fork.parent_tid);
  const std::string name = creator != nullptr ? creator->record.name : "";
  process::AddressSpace memory = creator != nullptr ? creator->image->memory.forked() : process::AddressSpace();
  const auto image = begin_image(record.pid, fork.parent_pid, name, time);
  image->memory = std::move(memory);
  begin_task(image, record.tid, name, time);
}

void Tasks::rename(const PerfRecord& record, const PerfRename& rename) {
  const std::string name(rename.name.substr(0, kLongestTaskName));
  Task& task = find(record.pid, record.tid);
  if (rename.by_exec) {
    const auto image = begin_image(record.pid, task.image->record.parent, name, record.time);
    image->is_loading = true;
    begin_task(image, record.tid, name, record.time);
    return;
  }
  task.record.name = name;
  if (record.pid == record.tid || task.image->record.name.empty()) task.image->record.name = name;
  changed_(task);
}

void Tasks::exit(const PerfRecord& record) {
  const auto task = tasks_.find({record.pid, record.tid});
  if (task == tasks_.end()) return;
  end(task->second, record.time);
  ended_.emplace_back(task->first, task->second.record.end);
  forget_ended_before(record.time - kLongestExit);
}

void Tasks::map(const PerfRecord& record, const process::Mapping& mapping) {
  Task& task = find(record.pid, record.tid);
  Image& image = *task.image;
  if (std::exchange(image.is_loading, false)) {
    image.program = mapping.backing;
    // The kernel reports an exit in the middle of a set-uid exec.
    if (std::exchange(task.record.end, 0) != 0) {
      ++image.running_threads;
      image.record.end = 0;
      changed_(task);
    }
  }
  // A program cannot be unloaded, so memory that takes the place of its code is a copy, as for huge pages.
  const auto is_copied = [&](const process::Mapping& old) {
    return old.backing == image.program && !mapping.backing->file;
  };
  for (const process::Mapping& piece : image.memory.pieces_that_replace(mapping, is_copied)) image.memory.map(piece);
  image.memory.forget_before(INT64_MAX);
  mappings_ += image.memory.current().size() - std::exchange(image.own_mappings, image.memory.current().size());
  if (mappings_ > kMostMappings) fail_too_many("mappings");
  const std::string_view path = mapping.backing->path;
  if (path.ends_with(".dump") && path.substr(path.rfind('/') + 1).starts_with("jit-")) image.jitdump = path;
}

}  // namespace skewless::importing
