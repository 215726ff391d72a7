#include "capture/features/heap/contention.h"

#include <algorithm>
#include <numeric>
#include <thread>
#include <utility>

#include "core/base/clock.h"

namespace skewless::capture {
namespace {

struct Times {
  process::SchedulerTimes sum;
  bool has_all_threads = false;
};

Times scheduler_times_of(std::span<const Pid> pids) {
  constexpr std::size_t kMostThreads = 256;
  process::SchedulerTimes sum;
  std::size_t threads = 0;
  for (const Pid pid : pids)
    for (const Pid tid : process::list_threads(pid)) {
      if (++threads > kMostThreads) return {sum, false};
      const process::SchedulerTimes own = process::read_scheduler_times(pid, tid);
      sum = {sum.running + own.running, sum.runnable + own.runnable};
    }
  return {sum, true};
}

}  // namespace

void Contention::begin(std::span<const Pid> pids) {
  began_ = now();
  before_ = scheduler_times_of(pids).sum;
}

void Contention::end(std::span<const Pid> pids) {
  constexpr double kKeptOfEarlier = 0.75;
  const auto [after, has_all_threads] = scheduler_times_of(pids);
  const process::SchedulerTimes before = std::exchange(before_, after);
  const Nanos running = after.running - before.running, runnable = after.runnable - before.runnable;
  const Nanos time = now(), elapsed = time - std::exchange(began_, time);
  const Nanos all_cpus = elapsed * std::thread::hardware_concurrency();
  // Threads have come or gone.
  if (running <= 0 || runnable < 0 || running > all_cpus) return;
  running_ = kKeptOfEarlier * running_ + static_cast<double>(running);
  could_run_ = kKeptOfEarlier * could_run_ + static_cast<double>(std::min(running + runnable, all_cpus));
  elapsed_ = kKeptOfEarlier * elapsed_ + static_cast<double>(elapsed);
  has_all_threads_ = has_all_threads;
}

Nanos Contention::delay_by(std::span<const Nanos> spent) const {
  auto most = static_cast<double>(std::ranges::max(spent));
  if (running_ <= 0) return static_cast<Nanos>(most);
  const double busy_cpus = std::max(running_ / elapsed_, 1.0);
  if (has_all_threads_) most = std::max(most, static_cast<double>(std::reduce(spent.begin(), spent.end())) / busy_cpus);
  // Threads that only compete with one another have a factor of 1.
  return static_cast<Nanos>(most * std::max(could_run_ / running_, 1.0));
}

}  // namespace skewless::capture
