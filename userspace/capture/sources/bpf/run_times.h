// The scheduler's exact count of each thread's CPU time. Work that keeps step with the tick can hide from samples that
// are taken within it, but not from this.
#pragma once

#include <unordered_map>

#include "capture/sources/bpf/bpf_engine.h"

namespace skewless::capture {

class RunTimes final : public pipeline::Hooks {
 public:
  explicit RunTimes(const BpfParts& parts);

  // What the threads have run until now is not counted.
  void start(Nanos) override;
  void end_segment(Nanos, Nanos drained_until) override;
  void settle(Nanos end) override;

 private:
  struct Recorded {
    Nanos total = 0;
    Nanos exited = 0;  // /proc may show it for a while longer
  };

  template <typename Visit>
  void for_each_thread(const Visit& visit) const;
  void exited(const skl_run_time& run_time);
  // Records what the threads that live have run since the last time.
  void record_all(Nanos time);
  void record(Pid pid, Pid tid, Nanos time, Nanos total);

  const Target& target_;
  process::ProcessTable& processes_;
  pipeline::Recorder& recorder_;
  bool is_counting_ = false;
  std::unordered_map<Pid, Recorded> recorded_;  // by tid
};

}  // namespace skewless::capture
