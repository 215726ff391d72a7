// Threads whose waits the tracepoints have not seen begin, or have not seen end.
#pragma once

#include "capture/collect/sample_queue.h"
#include "capture/collect/target.h"
#include "capture/collect/tracker.h"

namespace skewless::collect {

class BlockedThreads {
 public:
  BlockedThreads(kernel::WaitPrograms& programs, Tracker& tracker, SampleQueue& samples, Waits& waits)
      : programs_(programs), tracker_(tracker), samples_(samples), waits_(waits) {}

  // Begins a wait at `time` for each of the target's threads that is off the CPU already.
  void follow_all(const Target& target, Nanos time);
  // The waits that began by `time` and go on. Those of at least this age get a stack, which is read without stopping or
  // tracing the thread. The process table must be up to date until `time`.
  std::vector<OpenWait> open_waits(Nanos time, Nanos age);

 private:
  void read_stack(const kernel::Sleeper& sleeper, const std::shared_ptr<process::Thread>& thread);

  kernel::WaitPrograms& programs_;
  Tracker& tracker_;
  SampleQueue& samples_;
  Waits& waits_;
};

}  // namespace skewless::collect
