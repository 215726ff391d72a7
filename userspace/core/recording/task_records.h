// Records of processes, threads, goroutines and asyncio tasks.
// `kKind` and the order in `fields()` are the format: see records.h.
#pragma once

#include <vector>

#include "core/base/cgroup.h"
#include "core/recording/record_fields.h"

namespace skewless::recording {

// One program image: an exec ends a process and begins another with the same pid. A process is recorded, with its
// first thread, if it calls exec, exits, or has a sample, a wait or a marker. Other threads need one of the last three.
struct Process {
  static constexpr int kKind = 3;
  ProcessId id = 0;
  Pid pid = 0;
  Pid parent = 0;
  std::string name;
  Nanos start = 0;                   // 0: before the capture
  Nanos end = 0;                     // 0: after it
  std::vector<std::string> command;  // empty if unknown or withheld
  std::int32_t exit_status = -1;     // as a shell gives it; -1 if it ran on, called exec, or is unknown
  Cgroup cgroup;                     // where it was last seen
  Nanos age = 0;                     // that one which began before the capture had when it was found; 0 if unknown
  auto fields() { return std::tie(id, pid, parent, name, start, end, command, exit_status, cgroup, age); }
};

struct Thread {
  static constexpr int kKind = 4;
  ThreadId id = 0;
  ProcessId process = 0;
  Pid tid = 0;
  std::string name;
  Nanos start = 0;  // as in Process
  Nanos end = 0;
  Pid creator = 0;  // the tid of the thread that forked or cloned it, if that was seen; an exec keeps it
  auto fields() { return std::tie(id, process, tid, name, start, end, creator); }
};

// A thread's CPU time by the scheduler's exact count, since the record of this kind before for that thread.
struct RunTime {
  static constexpr int kKind = 23;
  ThreadId thread = 0;
  Nanos time = 0;
  Nanos scheduled = 0;

  auto fields() { return std::tie(thread, time, scheduled); }
};

// From `time` on, a thread's running samples are of this goroutine, or with 0 of none.
struct TaskRun {
  static constexpr int kKind = 30;
  ThreadId thread = 0;
  Nanos time = 0;
  std::uint64_t task = 0;
  std::vector<Label> labels;  // of pprof

  auto fields() { return std::tie(thread, time, task, labels); }
};

// A goroutine or an asyncio task was suspended with this stack at each look between two times.
struct TaskWait {
  static constexpr int kKind = 31;
  ThreadId thread = 0;  // some thread of its process
  std::uint64_t task = 0;
  Nanos start = 0;
  Nanos length = 0;
  StackId stack = 0;
  StackEnd stack_end = SKL_END_COMPLETE;
  bool goes_on = false;   // from the task's last record
  bool runnable = false;  // it waited for a thread

  auto fields() { return std::tie(thread, task, start, length, stack, stack_end, goes_on, runnable); }
};

}  // namespace skewless::recording
