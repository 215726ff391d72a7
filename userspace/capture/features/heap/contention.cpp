#include "capture/features/heap/contention.h"

#include <thread>

#include "core/base/clock.h"

namespace skewless::capture {
namespace {

process::SchedulerTimes scheduler_times_of(std::span<const Pid> pids) {
  constexpr std::size_t kMostThreads = 256;
  process::SchedulerTimes sum;
  std::size_t threads = 0;
  for (const Pid pid : pids)
    for (const Pid tid : process::list_threads(pid)) {
      if (++threads > kMostThreads) return sum;
      const process::SchedulerTimes own = process::read_scheduler_times(pid, tid);
      sum = {sum.running + own.running, sum.runnable + own.runnable};
    }
  return sum;
}

}  // namespace

void Contention::begin(std::span<const Pid> pids) {
  began_ = now();
  before_ = scheduler_times_of(pids);
}

void Contention::end(std::span<const Pid> pids) {
  constexpr double kKeptOfEarlier = 0.75;
  const process::SchedulerTimes after = scheduler_times_of(pids);
  const Nanos running = after.running - before_.running, runnable = after.runnable - before_.runnable;
  const Nanos all_cpus = (now() - began_) * std::thread::hardware_concurrency();
  // Threads have come or gone.
  if (running <= 0 || runnable < 0 || running > all_cpus) return;
  running_ = kKeptOfEarlier * running_ + static_cast<double>(running);
  could_run_ = kKeptOfEarlier * could_run_ + static_cast<double>(std::min(running + runnable, all_cpus));
}

}  // namespace skewless::capture
