// The processes and threads of a perf.data, as its records go by. Unlike process::ProcessTable, it never asks /proc,
// where these ids are other tasks' by now.
#pragma once

#include <deque>
#include <functional>
#include <map>

#include "core/process/address_space.h"
#include "core/recording/records.h"
#include "read/import/perf_records.h"

namespace skewless::importing {

// One program image.
struct Image {
  recording::Process record;
  recording::ThreadId first_thread = 0;
  process::AddressSpace memory;
  bool is_loading = false;  // from an exec until its program is mapped
  std::shared_ptr<process::Backing> program;
  std::string jitdump;  // the path of one that it mapped
  std::size_t running_threads = 0;
  std::size_t own_mappings = 0;  // 0 while it shares its parent's

  // For the writer.
  std::uint32_t segment = 0;  // the last that defined it
  recording::ModuleId jit_module = 0;
};

struct Task {
  recording::Thread record;
  std::shared_ptr<Image> image;
  std::uint32_t segment = 0;  // as above
};

class Tasks {
 public:
  // `changed` is told of each thread that is renamed or ends. Its process may have done so too.
  explicit Tasks(std::function<void(Task&)> changed) : changed_(std::move(changed)) {}

  // Each makes up a thread that it has not heard of.
  Task& find(Pid pid, Pid tid);
  void fork(const PerfRecord& record, const PerfFork& fork);
  void rename(const PerfRecord& record, const PerfRename& rename);
  void exit(const PerfRecord& record);
  void map(const PerfRecord& record, const process::Mapping& mapping);

 private:
  using TaskId = std::pair<Pid, Pid>;

  std::shared_ptr<Image> begin_image(Pid pid, Pid parent, const std::string& name, Nanos time);
  Task& begin_task(const std::shared_ptr<Image>& image, Pid tid, const std::string& name, Nanos time);
  void end(Task& task, Nanos time);
  void forget(std::map<TaskId, Task>::iterator task);
  void forget_ended_before(Nanos time);

  std::function<void(Task&)> changed_;
  std::map<TaskId, Task> tasks_;  // a process's are side by side, and have one image
  std::deque<std::pair<TaskId, Nanos>> ended_;
  std::size_t mappings_ = 0;
  recording::ProcessId last_process_ = 0;
  recording::ThreadId last_thread_ = 0;
};

}  // namespace skewless::importing
