// Cuts an interval into pieces that add up to its duration.
#pragma once

#include <map>
#include <vector>

#include "read/analysis/call_sites.h"
#include "read/analysis/event_loops.h"
#include "read/analysis/interval_time.h"
#include "read/analysis/wait_causes.h"

namespace skewless::analysis {

// Some time of one interval.
struct IntervalPiece {
  static constexpr std::uint32_t kNoTally = ~0U;

  Activity activity{};
  double ns = 0;
  profile::StackId stack = 0;      // that ran, or was preempted
  std::uint32_t tally = kNoTally;  // of waiting
  const profile::Interval* call = nullptr;
  bool is_inferred = false;  // to be this interval's, from times alone
};

class IntervalCutter {
 public:
  IntervalCutter(const profile::Profile& profile, const std::vector<WaitCause>& causes);

  // They last until the next call.
  const std::vector<IntervalPiece>& cut(const profile::Interval& interval);

 private:
  using Goroutine = std::pair<std::uint32_t, std::uint64_t>;  // its program and id
  Goroutine goroutine(profile::TaskId thread, std::uint64_t id) const { return {waits_.tasks[thread].program, id}; }

  bool is_loops_own(std::uint32_t tally) const;
  void find_servers();
  void find_preempted_goroutines();
  void add(const IntervalPiece& piece, double& left);
  IntervalPiece unread_part(profile::TimeSpan span) const;
  void cut_goroutines(const profile::Interval& interval);
  bool is_yielding(const profile::Interval& interval, const profile::TimedRun& run) const;
  double yielding_ns(const profile::Interval& interval) const;
  void cut_threads(const profile::Interval& interval);
  std::uint32_t resuming_wait(const profile::Interval& interval) const;
  void name_await(const profile::Interval& interval);

  const profile::Profile& profile_;
  const std::vector<WaitCause>& causes_;
  CallSites sites_;
  const profile::Waits& waits_;
  const profile::Intervals& intervals_;
  double period_;
  profile::TimeSpan read_;
  bool are_requests_;  // a program's own markers nest, and say by themselves whose work is whose
  std::vector<Idle> idle_;
  std::vector<bool> of_idle_carrier_;  // by tally, too
  std::vector<ServingThread> servers_;
  CallsByRequest calls_;
  YieldingWork yielding_work_;
  std::map<Goroutine, std::vector<const profile::TimedTaskWait*>> goroutine_waits_;  // those of asyncio have the id 0
  std::map<Goroutine, std::vector<profile::TimedRun>> goroutine_runs_;
  std::map<Goroutine, std::vector<const profile::TimedWait*>> preemptions_;
  std::vector<IntervalPiece> pieces_;
};

}  // namespace skewless::analysis
