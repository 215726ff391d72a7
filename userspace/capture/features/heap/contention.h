// A thread that has half of a CPU loses two microseconds for each that a probe takes. This finds that factor.
#pragma once

#include <algorithm>
#include <span>

#include "core/process/procfs.h"

namespace skewless::capture {

class Contention {
 public:
  // These surround a time in which the processes are probed.
  void begin(std::span<const Pid> pids);
  void end(std::span<const Pid> pids);
  // Of the latest such times. Threads that only compete with one another have 1.
  double factor() const { return running_ > 0 ? std::max(could_run_ / running_, 1.0) : 1; }

 private:
  process::SchedulerTimes before_;
  Nanos began_ = 0;
  double running_ = 0;
  double could_run_ = 0;
};

}  // namespace skewless::capture
