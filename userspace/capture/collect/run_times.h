// The scheduler's exact count of each thread's CPU time. Work that keeps step with the tick can hide from samples that
// are taken within it, but not from this.
#pragma once

#include <unordered_map>

#include "abi/ring.h"
#include "capture/collect/recorder.h"
#include "capture/collect/target.h"

namespace skewless::collect {

class RunTimes {
 public:
  RunTimes(const Target& target, process::ProcessTable& processes, Recorder& recorder)
      : target_(target), processes_(processes), recorder_(recorder) {}

  // What the threads have run until now is not counted.
  void start();
  void exited(const skl_run_time& run_time);
  // Records what the threads that live have run since the last time.
  void record_all(Nanos time);

 private:
  struct Recorded {
    Nanos total = 0;
    Nanos exited = 0;  // /proc may show it for a while longer
  };

  template <typename Visit>
  void for_each_thread(const Visit& visit) const;
  void record(Pid pid, Pid tid, Nanos time, Nanos total);

  const Target& target_;
  process::ProcessTable& processes_;
  Recorder& recorder_;
  std::unordered_map<Pid, Recorded> recorded_;  // by tid
};

}  // namespace skewless::collect
