// Who waited where, and who woke them. It is empty unless the recording was made with --off-cpu.
#pragma once

#include <limits>
#include <optional>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "core/recording/records.h"
#include "read/profile/ids.h"

namespace skewless::profile {

using TaskId = std::uint32_t;
inline constexpr TaskId kNoTask = std::numeric_limits<TaskId>::max();

// The waits of one thread that have the same stack and ended in the same way.
struct WaitTally {
  TaskId task = 0;
  StackId walked = 0;   // without labels for waiting
  StackId stack = 0;    // what --frames leaves of that
  bool blocks = false;  // false: it only waited for a CPU
  bool throttled = false;
  bool unfinished = false;
  bool for_client = false;  // as in recording::Wait
  bool of_task = false;     // a goroutine or an asyncio task of the thread's process waited, and not the thread
  recording::WakerKind waker_kind{};
  TaskId waker = kNoTask;
  StackId waker_walked = 0;
  StackId waker_stack = 0;
  std::string outside_waker;  // the name of a thread that is not in the recording

  // Of those that pass the filters. Where only some short waits were kept, all but the last are estimates.
  double count = 0;
  double blocked_ns = 0;
  double runnable_ns = 0;
  Nanos longest = 0;
  Nanos longest_runnable = 0;
  double unfiltered_blocked_ns = 0;  // of all between --from and --to

  double total_ns() const { return blocked_ns + runnable_ns; }

  // Equal for waits that belong in one tally.
  using Key =
      std::tuple<TaskId, StackId, bool, bool, bool, recording::WakerKind, TaskId, StackId, std::string, bool, bool>;
  Key key() const {
    return {task,  walked,       blocks,        throttled,  unfinished, waker_kind,
            waker, waker_walked, outside_waker, for_client, of_task};
  }
};

struct TimedWait {
  Nanos start = 0;
  Nanos woken = 0;
  Nanos end = 0;
  std::uint32_t tally = 0;
  bool passes_filters = false;
  float blocked_scale = 1;  // each part's weight, to its length
  float runnable_scale = 1;
};

struct TimedTaskWait {
  std::uint64_t task = 0;
  Nanos start = 0;
  Nanos end = 0;
  std::uint32_t tally = 0;
};

struct TimedRun {
  Nanos time = 0;
  StackId stack = 0;
  std::uint32_t periods = 0;
};

// A process as it was recorded.
struct Program {
  Pid pid = 0;
  Pid parent = 0;
  std::string name;
  std::string command;
  Nanos start = 0;  // as in Process
  Nanos end = 0;
  std::int32_t exit_status = -1;
  bool called_exec = false;
  bool is_fork = false;  // it runs the program of its parent, which is in the recording

  bool exited() const { return exit_status >= 0; }
};

// A thread as it was recorded. Filters remove and merge none, since any may have woken one that is shown.
struct Task {
  std::uint32_t program = 0;
  Pid tid = 0;
  Pid creator = 0;  // as in recording::Thread
  std::string name;
  Nanos start = 0;
  Nanos end = 0;
  std::optional<ThreadId> thread;  // none if it was filtered out
  // In order of time. Waits are here with a timeline or for the critical path, and running samples only for the latter.
  std::vector<TimedWait> waits;
  std::vector<TimedRun> runs;
  std::unordered_map<Nanos, StackId> replies;  // as walked, by the end of their requests; only for the slowest

  StackId reply_at(Nanos time) const {
    const auto reply = replies.find(time);
    return reply != replies.end() ? reply->second : 0;
  }
};

struct Waits {
  bool has_wakers = false;      // false: it is of a version that recorded only samples of waiting
  bool threads_chosen = false;  // by --thread
  std::vector<Program> programs;
  std::vector<Task> tasks;
  std::vector<WaitTally> tallies;
  std::vector<TimedTaskWait> task_waits;  // only for the slowest intervals
};

}  // namespace skewless::profile
