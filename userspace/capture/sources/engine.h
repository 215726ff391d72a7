// What the two engines share: the kernel's news of tasks, and sleeping until there is work.
#pragma once

#include "capture/kernel/task_events.h"
#include "capture/sources/settings.h"
#include "capture/sources/target.h"
#include "core/pipeline/source.h"

namespace skewless::capture {

class Engine : public pipeline::Source {
 public:
  void start(Nanos time) override;
  void drained(Nanos since, Nanos until) override;
  void adjust(Nanos time) override;
  void sleep(int fd, Nanos deadline) override;
  void stop_listening() override { tasks_.set_enabled(false); }

 protected:
  // With `of_threads` it hears only of the tasks that are attached to `tasks_`. The target must outlive it.
  Engine(Settings settings, Target& target, bool of_threads);
  // Call it first in the constructor.
  void join_pipeline();
  // sleep() ends when this becomes readable.
  void watch(int fd) const;
  // Hands the pipeline what the kernel has told of tasks between two drains.
  kernel::TaskEvents::Batch read_task_events(Nanos since, Nanos until);

  const Settings settings_;
  Target& target_;
  process::Host host_;
  kernel::TaskEvents tasks_;
  double runnable_per_cpu_ = 0;  // when the last sleep ended

 private:
  Fd watched_;
  bool is_crowded_ = false;
};

}  // namespace skewless::capture
