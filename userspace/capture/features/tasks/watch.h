// Looking at one process's tasks in turn, and making waits of what is seen. A look stands for the time from halfway
// since the one before until halfway to the next, however seldom there is time for one.
#pragma once

#include <deque>

#include "capture/features/tasks/scheduler.h"
#include "core/base/id_map.h"
#include "core/pipeline/pipeline.h"

namespace skewless::capture::tasks {

class Watch {
 public:
  // The tasks that it finds first are taken to have been there since `start`.
  Watch(pipeline::Recorder& recorder, std::shared_ptr<process::Thread> thread, std::unique_ptr<Scheduler> scheduler,
        Nanos start)
      : recorder_(recorder), thread_(std::move(thread)), scheduler_(std::move(scheduler)), listed_(start) {}

  // Looks at each task once, or at as many as it can by the deadline. Gives how many changed while they were read.
  std::uint64_t look(Nanos deadline);
  // Records the waits that go on, up to this time.
  void record_until(Nanos time);
  // Whether a task has changed between looks that were far apart.
  bool is_coarse() const { return is_coarse_; }

 private:
  struct Task {
    Look last;
    Nanos looked = 0;  // 0: never
    Nanos since = 0;   // from when `last` has yet to be recorded
    Nanos changed = 0;
    bool goes_on = false;
  };

  void look_at_some(std::deque<Address>& queue, std::size_t count, Nanos deadline, Nanos& time);
  void record(Task& task, Nanos until);

  pipeline::Recorder& recorder_;
  std::shared_ptr<process::Thread> thread_;
  std::unique_ptr<Scheduler> scheduler_;
  Nanos listed_;
  IdMap<Address, Task> tasks_;
  // Those that have run lately have a queue of their own, so that thousands of sleepers do not hide them.
  std::deque<Address> lively_, quiet_;
  std::uint64_t torn_ = 0;  // in this look
  bool is_coarse_ = false;
};

}  // namespace skewless::capture::tasks
