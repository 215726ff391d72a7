// How much the probes' time holds a program up depends on how its threads share the CPUs. A thread that has half of a
// CPU loses two microseconds for each that a probe takes, and work that moves between CPUs pays on each of them.
#pragma once

#include <span>

#include "core/process/procfs.h"

namespace skewless::capture {

class Contention {
 public:
  // These surround a time in which the processes are probed. Unless begin() is called again, the next starts at its
  // end.
  void begin(std::span<const Pid> pids);
  void end(std::span<const Pid> pids);
  Nanos began() const { return began_; }
  // The delay of the work that paid most, going by the latest such times. The probes took `spent` from each CPU.
  Nanos delay_by(std::span<const Nanos> spent) const;

 private:
  process::SchedulerTimes before_;
  Nanos began_ = 0;
  double running_ = 0;
  double could_run_ = 0;
  double elapsed_ = 0;
  bool has_all_threads_ = false;
};

}  // namespace skewless::capture
