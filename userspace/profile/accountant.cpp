#include "profile/accountant.h"

#include <fmt/core.h>

#include <algorithm>

namespace skewless::profile {
namespace {

// The CPU clock keeps running during its own interrupt, so the sampled time includes the cost.
double unprofiled_time(double sampled, double cost) { return std::max(sampled - cost, sampled / 100); }

double percent_of(double part, double whole) { return whole > 0 ? 100 * part / whole : 0; }

}  // namespace

double slowdown_percent(std::uint64_t samples, Nanos period, double cost_ns) {
  return percent_of(cost_ns, unprofiled_time(static_cast<double>(samples) * static_cast<double>(period), cost_ns));
}

Accountant::Accountant(const Catalog& catalog, Account& account) : catalog_(catalog), account_(account) {
  account.capture = catalog.capture;
  account.end = catalog.end;
  account.finished = catalog.finished;
  account.losses = catalog.losses;
  account.pauses = catalog.pauses;
  account.notices = catalog.notices;
  for (const recording::Loss& loss : catalog.losses) account.lost[loss.kind] += loss.count;
}

void Accountant::add(const recording::Sample& sample) {
  Spent& spent = threads_[sample.thread];
  spent.walking += static_cast<double>(sample.walk_cost) + static_cast<double>(sample.ring_cost);
  account_.end = std::max(account_.end, sample.time);
  const bool complete = sample.end == SKL_END_COMPLETE;
  if (sample.state != recording::ThreadState::running) {
    WaitCounts& waits = account_.waits;
    ++waits.recorded;
    if (complete) ++waits.complete;
    (sample.state == recording::ThreadState::blocked ? waits.blocked_periods : waits.preempted_periods) +=
        sample.periods;
    return;
  }
  ++spent.samples;
  ++account_.samples.recorded;
  ++(complete ? account_.samples.complete : account_.incomplete[sample.end]);
  if (sample.unwound_in_kernel) ++account_.samples.unwound_in_kernel;
  add_interval(sample);
}

void Accountant::add_interval(const recording::Sample& sample) {
  Nanos& last = last_tick_of_cpu_.try_emplace(sample.cpu, sample.time).first->second;
  if (sample.follows_previous && sample.time > last) {
    account_.intervals.add(sample.time - last);
    if (sample.time - last >= 2 * account_.capture.period()) account_.gaps.push_back({last, sample.time, sample.cpu});
  }
  last = sample.time;
}

void Accountant::finish() {
  settle_counts();
  estimate_overhead();
}

void Accountant::settle_counts() {
  SampleCounts& samples = account_.samples;
  samples.lost = account_.lost_of(recording::LossKind::ring_full);
  samples.taken = catalog_.taken >= 0 ? static_cast<std::uint64_t>(catalog_.taken) : samples.recorded + samples.lost;
  if (!catalog_.warning.empty()) account_.warnings.push_back(catalog_.warning);
  if (!account_.finished)
    account_.warnings.emplace_back("the recording was not finished, so its last second or so may be missing.");
  if (samples.taken != samples.recorded + samples.lost)
    account_.warnings.push_back(
        fmt::format("THE SAMPLES DO NOT ADD UP: the kernel took {}, but {} were recorded and {} counted as lost. The "
                    "recording is damaged, or this is a bug in skewless.",
                    samples.taken, samples.recorded, samples.lost));
}

void Accountant::estimate_overhead() {
  const auto period = static_cast<double>(account_.capture.period());
  const auto interrupt = static_cast<double>(account_.capture.interrupt_cost);
  double walking = 0;
  for (const auto& [id, spent] : threads_) {
    const recording::Thread& thread = catalog_.threads.at(id);
    const auto samples = static_cast<double>(spent.samples);
    const double cost = samples * interrupt + spent.walking;
    walking += spent.walking;
    account_.threads.push_back({.pid = catalog_.processes.at(thread.process).pid,
                                .tid = thread.tid,
                                .name = thread.name,
                                .samples = spent.samples,
                                .cost = static_cast<Nanos>(std::min(cost, 1e18)),
                                .estimated_percent = slowdown_percent(spent.samples, account_.capture.period(), cost)});
  }
  std::ranges::sort(account_.threads, [](const ThreadAccount& a, const ThreadAccount& b) {
    return std::tie(b.samples, a.tid, a.name) < std::tie(a.samples, b.tid, b.name);
  });

  Overhead& overhead = account_.overhead;
  double collector = 0;
  for (const recording::CollectorCost& cost : catalog_.collector_costs) {
    collector += static_cast<double>(cost.cpu);
    overhead.collector_memory_bytes = std::max(overhead.collector_memory_bytes, cost.memory_bytes);
  }
  overhead.collector_cpu = static_cast<Nanos>(std::clamp(collector, 0.0, 1e18));
  if (account_.samples.recorded == 0) return;

  // A lost sample cost as much as a recorded one.
  const auto recorded = static_cast<double>(account_.samples.recorded);
  const double taken = recorded + static_cast<double>(account_.samples.lost);
  const double walk = walking / recorded;
  const double own = unprofiled_time(period, interrupt + walk);
  overhead.interrupt_percent = percent_of(interrupt, own);
  overhead.stack_walk_percent = percent_of(walk, own);
  overhead.collector_percent = percent_of(collector / taken, own);
  overhead.estimated_percent = overhead.interrupt_percent + overhead.stack_walk_percent;
  overhead.interrupt_us = interrupt / kMicrosecond;
  overhead.stack_walk_us = walk / kMicrosecond;
  overhead.collector_us = collector / taken / kMicrosecond;
  overhead.per_sample_us = overhead.interrupt_us + overhead.stack_walk_us;
}

}  // namespace skewless::profile
