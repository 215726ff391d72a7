#include "read/profile/accountant.h"

#include <fmt/core.h>

#include <algorithm>

#include "read/profile/account_text.h"

namespace skewless::profile {
namespace {

// The CPU clock keeps running during its own interrupt, so the sampled time includes the cost.
double unprofiled_time(double sampled, double cost) { return std::max(sampled - cost, sampled / 100); }

bool loses_samples(const recording::Loss& loss) {
  return loss.kind == recording::LossKind::ring_full || loss.kind == recording::LossKind::no_walk_state;
}

double percent_of(double part, double whole) { return whole > 0 ? 100 * part / whole : 0; }

}  // namespace

double slowdown_percent(std::uint64_t periods, Nanos period, double cost_ns) {
  return percent_of(cost_ns, unprofiled_time(static_cast<double>(periods) * static_cast<double>(period), cost_ns));
}

Accountant::Accountant(const Catalog& catalog, const Event& chosen, Account& account)
    : catalog_(catalog),
      account_(account),
      events_(catalog.capture.events.size() + 1),
      segments_(events_.size()),
      run_times_(catalog) {
  static_cast<CaptureAccount&>(account) = catalog;
  account.event = chosen;
  for (const Event& event : catalog.events) events_[event.number].event = event;
  for (const auto& [event, count] : catalog.occurred)
    if (event < events_.size()) events_[event].occurred = count;
  for (const recording::Loss& loss : catalog.losses) {
    account.lost[loss.kind] += loss.count;
    if (loses_samples(loss) && loss.event < events_.size()) events_[loss.event].samples.lost += loss.count;
  }
  note_rate_changes();
}

// Each segment repeats the rates in force, and those of before the window hold from its start.
void Accountant::note_rate_changes() {
  std::vector<recording::RateChange> changes = catalog_.rate_changes;
  std::ranges::stable_sort(changes, {}, &recording::RateChange::time);
  std::map<std::uint32_t, std::uint32_t> divisor_of_cpu;
  for (recording::RateChange& change : changes) {
    change.time = std::max(change.time, account_.capture.start);
    change.divisor = std::max(change.divisor, 1U);
    if (std::exchange(divisor_of_cpu.try_emplace(change.cpu, 1).first->second, change.divisor) == change.divisor)
      continue;
    if (change.time == account_.capture.start)
      std::erase_if(account_.rate_changes, [&](const auto& earlier) { return earlier.cpu == change.cpu; });
    account_.rate_changes.push_back(change);
  }
}

void Accountant::check(const recording::Sample& sample) {
  if (sample.state != recording::ThreadState::running) return;
  segments_[sample.event].add_samples(1);
  if (sample.event == 0) run_times_.add(sample);
}

void Accountant::check(const recording::Loss& loss) {
  if (!loses_samples(loss) || loss.event >= segments_.size()) return;
  segments_[loss.event].add_samples(loss.count);
  if (loss.event == 0) lost_ever_ += loss.count;
}

void Accountant::check(const recording::EventCount& count) {
  if (count.event != 0 && count.event < segments_.size()) segments_[count.event].add_kernel_count(count.taken);
}

void Accountant::end_segment(bool in_good_order) {
  for (SegmentCheck& event : segments_) event.end_segment(in_good_order);
}

void Accountant::add(const recording::Sample& sample) {
  const double walking = static_cast<double>(sample.walk_cost) + static_cast<double>(sample.ring_cost);
  events_[sample.event].walking_ns += walking;
  if (sample.event == 0) threads_[sample.thread].walking += walking;
  account_.end = std::max(account_.end, sample.time);
  const bool complete = sample.end == SKL_END_COMPLETE;
  if (sample.state != recording::ThreadState::running) {
    WaitCounts& waits = account_.waits;
    ++waits.recorded;
    if (complete) ++waits.complete;
    (complete ? waits.complete_periods : waits.incomplete_periods[sample.end]) += sample.periods;
    (sample.state == recording::ThreadState::blocked ? waits.blocked_periods : waits.preempted_periods) +=
        sample.periods;
    return;
  }
  SampleCounts& samples = events_[sample.event].samples;
  ++samples.recorded;
  samples.periods += sample.periods;
  if (complete) ++samples.complete;
  if (complete) samples.complete_periods += sample.periods;
  if (sample.unwound_in_kernel) ++samples.unwound_in_kernel;
  if (!complete && sample.event == account_.event.number) ++account_.incomplete[sample.end];
  if (sample.event != 0) return;
  Spent& spent = threads_[sample.thread];
  ++spent.samples;
  spent.periods += sample.periods;
  account_.periods_by_divisor[sample.periods] += sample.periods;
  add_interval(sample);
}

void Accountant::add_interval(const recording::Sample& sample) {
  Tick& last = last_tick_of_cpu_.try_emplace(sample.cpu, Tick{sample.time}).first.value();
  if (sample.follows_previous && sample.time > last.time) {
    account_.intervals.add(sample.time - last.time);
    const Nanos due = std::max(last.periods, sample.periods) * account_.capture.period();
    // A tick may come a little early, after one that was late.
    const Nanos missed = (sample.time - last.time + due / 4) / due - 1;
    if (missed > 0) {
      account_.gaps.push_back({last.time, sample.time, sample.cpu});
      account_.missed_ticks += static_cast<std::uint64_t>(missed);
    }
  }
  last = {sample.time, sample.periods};
}

void Accountant::finish() {
  end_segment(account_.finished);
  if (!catalog_.warning.empty()) account_.warnings.push_back(catalog_.warning);
  if (!account_.finished)
    account_.warnings.emplace_back("the recording was not finished, so its last second or so may be missing.");
  for (EventAccount& event : events_) settle_counts(event);
  for (const Event& event : catalog_.events) account_.events.push_back(events_[event.number]);
  account_.samples = events_[account_.event.number].samples;
  check_run_times();
  estimate_overhead();
}

void Accountant::settle_counts(EventAccount& event) {
  SampleCounts& samples = event.samples;
  const SegmentCheck& segments = segments_[event.event.number];
  const bool is_clock = event.event.number == 0;
  if (is_clock) samples.joined = std::min(catalog_.joined_stacks, samples.complete);
  // In a window, it is the kernel's count for the segments, less what they hold from before the window.
  const auto in_window =
      static_cast<std::int64_t>(samples.recorded + samples.lost + static_cast<std::uint64_t>(segments.missing()));
  samples.taken = static_cast<std::uint64_t>(is_clock && catalog_.taken >= 0 ? catalog_.taken
                                                                             : std::max<std::int64_t>(in_window, 0));
  const std::string alarm = "THE SAMPLES DO NOT ADD UP: " + (is_clock ? "" : "of " + event.event.name + ", ");
  if (samples.taken != samples.recorded + samples.lost)
    account_.warnings.push_back(
        fmt::format("{}the kernel took {}, but {} were recorded and {} counted as lost. The recording is damaged, or "
                    "this is a bug in skewless.",
                    alarm, samples.taken, samples.recorded, samples.lost));
  else if (segments.damaged_segments() > 0)
    account_.warnings.push_back(
        fmt::format("{}{} of the recording's segments lack the kernel's count or disagree with it. The recording is "
                    "damaged, or this is a bug in skewless.",
                    alarm, segments.damaged_segments()));
}

void Accountant::check_run_times() {
  constexpr std::size_t kMostWarnings = 5;
  // Missing samples have their own warning, and say nothing of the clock.
  const auto missing = static_cast<std::uint64_t>(std::max<std::int64_t>(segments_[0].missing(), 0));
  const std::vector<RunTimeMismatch>& found = account_.run_time_mismatches =
      run_times_.mismatches(lost_ever_ + missing);
  for (std::size_t i = 0; i < std::min(found.size(), kMostWarnings); ++i)
    account_.warnings.push_back(mismatch_text(found[i]));
  if (found.size() > kMostWarnings)
    account_.warnings.push_back(fmt::format("the same holds for {} more threads, which 'skewless report --json' lists.",
                                            found.size() - kMostWarnings));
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
                                .estimated_percent = slowdown_percent(spent.periods, account_.capture.period(), cost)});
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
  const SampleCounts& clock = events_[0].samples;
  if (clock.recorded == 0) return;

  // A lost sample cost as much as a recorded one.
  const auto recorded = static_cast<double>(clock.recorded);
  const double taken = recorded + static_cast<double>(clock.lost);
  const double walk = walking / recorded;
  const double own = unprofiled_time(period * static_cast<double>(clock.periods) / recorded, interrupt + walk);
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
