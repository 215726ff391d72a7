// Finds threads whose samples disagree with the scheduler's exact count of their CPU time. Under --clock tick, work
// that keeps step with the tick is sampled always or never.
#pragma once

#include <map>
#include <unordered_map>

#include "read/profile/catalog.h"

namespace skewless::profile {

class RunTimeCheck {
 public:
  explicit RunTimeCheck(const Catalog& catalog);

  // Takes every running sample, also those before a flight recorder's window, as the scheduler's count covers them.
  void add(const recording::Sample& sample);

  // The largest difference first. `lost` samples may have been any thread's.
  std::vector<RunTimeMismatch> mismatches(std::uint64_t lost) const;

 private:
  struct Totals {
    const recording::Thread* thread = nullptr;
    Nanos counted_until = 0;
    double scheduled_ns = 0;
    double periods = 0;
    double squared_periods = 0;
  };

  const Catalog& catalog_;
  std::map<std::pair<Pid, Pid>, Totals> by_pid_and_tid_;  // an exec begins a new Thread, but the count goes on
  std::unordered_map<recording::ThreadId, Totals*> by_id_;
};

}  // namespace skewless::profile
