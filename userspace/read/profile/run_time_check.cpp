#include "read/profile/run_time_check.h"

#include <algorithm>
#include <boost/math/special_functions/gamma.hpp>
#include <cmath>

namespace skewless::profile {
namespace {

// How likely it is, at most, that sampling noise alone gets a recording a warning.
constexpr double kMismatchFalseAlarmRate = 0.001;
// Ticks fall into time that the scheduler gives to no thread: a hypervisor's, and that of interrupts.
constexpr double kUnscheduledShare = 0.08;

// The chance of so many or so few samples, if a Poisson process expects between `fewest` and `most`.
double chance_of_count(double count, double fewest, double most) {
  if (count < fewest) return boost::math::gamma_q(count + 1, fewest);
  return count > most ? boost::math::gamma_p(count, most) : 1;
}

}  // namespace

RunTimeCheck::RunTimeCheck(const Catalog& catalog) : catalog_(catalog) {
  if (catalog.run_times.empty()) return;
  for (const auto& [id, thread] : catalog.threads) {
    Totals& totals = by_pid_and_tid_[{catalog.processes.at(thread.process).pid, thread.tid}];
    by_id_[id] = &totals;
    const auto found = catalog.run_times.find(id);
    if (found == catalog.run_times.end()) continue;
    totals.thread = &thread;
    totals.counted_until = std::max(totals.counted_until, found->second.time);
    totals.scheduled_ns += static_cast<double>(found->second.scheduled);
  }
}

void RunTimeCheck::add(const recording::Sample& sample) {
  if (by_id_.empty()) return;
  Totals& totals = *by_id_.at(sample.thread);
  if (sample.time > totals.counted_until) return;
  const double periods = sample.periods;
  totals.periods += periods;
  totals.squared_periods += periods * periods;
}

std::vector<RunTimeMismatch> RunTimeCheck::mismatches(std::uint64_t lost) const {
  const auto period = static_cast<double>(catalog_.capture.period());
  double paused_ns = 0;
  for (const recording::Pause& pause : catalog_.pauses) paused_ns += static_cast<double>(pause.end - pause.start);
  Totals all;
  double threads = 0;
  for (const auto& [ids, totals] : by_pid_and_tid_) {
    if (totals.thread == nullptr) continue;
    ++threads;
    all.scheduled_ns += totals.scheduled_ns;
    all.periods += totals.periods;
    all.squared_periods += totals.squared_periods;
  }
  const double usual_weight = all.periods > 0 ? all.squared_periods / all.periods : 1;

  std::vector<RunTimeMismatch> found;
  const auto test = [&](const Totals& totals, double unsampled_ns) {
    const double weight = totals.periods > 0 ? totals.squared_periods / totals.periods : usual_weight;
    const double fewest = (totals.scheduled_ns * (1 - kUnscheduledShare) - unsampled_ns) / period / weight;
    const double most = std::max(totals.scheduled_ns * (1 + kUnscheduledShare) / period / weight, 1.0);
    if (chance_of_count(totals.periods / weight, fewest - static_cast<double>(lost), most) * (threads + 1) >
        kMismatchFalseAlarmRate)
      return;
    RunTimeMismatch mismatch{.scheduled_ns = totals.scheduled_ns, .sampled_ns = totals.periods * period};
    if (totals.thread != nullptr) {
      mismatch.pid = catalog_.processes.at(totals.thread->process).pid;
      mismatch.tid = totals.thread->tid;
      mismatch.name = totals.thread->name;
    }
    found.push_back(std::move(mismatch));
  };
  for (const auto& [ids, totals] : by_pid_and_tid_)
    if (totals.thread != nullptr) test(totals, paused_ns);
  // Many short threads can hide together where no single one stands out.
  if (found.empty() && threads > 1) test(all, paused_ns * std::min<double>(threads, catalog_.capture.cpu_count));
  std::ranges::stable_sort(found, std::greater{},
                           [](const RunTimeMismatch& each) { return std::abs(each.scheduled_ns - each.sampled_ns); });
  return found;
}

}  // namespace skewless::profile
