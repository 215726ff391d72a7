#include "collect/sample_clocks.h"

#include <algorithm>
#include <cmath>

#include "base/clock.h"
#include "kernel/interrupt_cost.h"
#include "kernel/requirements.h"
#include "kernel/scheduler_tick.h"

namespace skewless::collect {
namespace {

// No machine that we know takes longer over an interrupt and a common walk.
constexpr Nanos kCostliestSample = 50 * kMicrosecond;
constexpr Nanos kLongestSampleInterval = kSecond;
constexpr std::uint32_t kLargestDivisor = 10'000;

// In a virtual machine the interrupt's cost drifts by half within seconds. So it is measured again and again: each time
// that the capture has doubled in age, within these bounds. Short commands are not disturbed for it.
constexpr Nanos kFirstMeasurement = 150 * kMillisecond;
constexpr Nanos kLongestWithoutMeasurement = 4 * kSecond;

}  // namespace

std::uint32_t divisor_within(double percent, Nanos cost, Nanos period) {
  const double interval = static_cast<double>(cost) * (100 + percent) / percent;
  const double largest = std::clamp<double>(static_cast<double>(kLongestSampleInterval / period), 1, kLargestDivisor);
  return static_cast<std::uint32_t>(std::clamp(std::ceil(interval / static_cast<double>(period)), 1.0, largest));
}

SampleClocks::SampleClocks(const Settings& settings, kernel::Sampler& sampler, Recorder& recorder)
    : settings_(settings), sampler_(sampler), recorder_(recorder) {
  const bool tick = settings.clock == recording::Clock::tick;
  const std::vector<int> without_tick = tick ? kernel::cpus_without_tick() : std::vector<int>();
  for (const int cpu : settings.sampled_cpus())
    cpus_.push_back({.number = cpu, .rides_tick = tick && std::ranges::count(without_tick, cpu) == 0});

  if (tick || divisor_within(settings.max_overhead_percent, kCostliestSample, settings.period()) == 1) return;
  // At such a rate the interrupts alone could leave us no CPU to lower it with. A walk usually costs less than they do.
  measure_interrupt();
  first_divisor_ = divisor_within(settings.max_overhead_percent,
                                  interrupt_cost_ != 0 ? interrupt_cost_ * 5 / 4 : kCostliestSample, settings.period());
}

void SampleClocks::set_divisor(Cpu& cpu, std::uint32_t divisor) {
  const Nanos interval = divisor * settings_.period();
  const bool has_timer = !cpu.rides_tick && !settings_.has_task_clocks();
  const Nanos tick =
      cpu.rides_tick ? kernel::tick_length() : (has_timer ? divisor : first_divisor_) * settings_.period();
  sampler_.set_pace(cpu.number, {.tick = tick, .sample = interval, .rides_tick = cpu.rides_tick});
  if (has_timer) timers_->set_period(cpu.number, interval);
  cpu.divisor = divisor;
}

void SampleClocks::start_task_clocks(const Target& target) {
  // Listed first: a thread that begins meanwhile inherits a clock, and must not get a second.
  std::vector<Pid> tids;
  for (const Pid pid : target.members())
    std::ranges::copy(process::list_ids(fmt::format("/proc/{}/task", pid)), std::back_inserter(tids));
  for (const Pid tid : tids)
    for (const int cpu : settings_.cpus.empty() ? std::vector{-1} : settings_.cpus) timers_->add_thread(tid, cpu);
}

void SampleClocks::start(const Target& target, const kernel::TaskEvents& events) {
  started_ = now();
  next_measurement_ = started_ + kFirstMeasurement;
  samples_noted_ = timer_samples();
  timers_.emplace(sampler_.tick_program(), first_divisor_ * settings_.period());
  const std::map<int, int> buffers = events.fds();
  for (Cpu& cpu : cpus_) {
    cpu.noted = sampler_.counters(static_cast<std::size_t>(cpu.number));
    set_divisor(cpu, first_divisor_);
    if (!cpu.rides_tick && !settings_.has_task_clocks() && buffers.contains(cpu.number))
      timers_->add_cpu(cpu.number, buffers.at(cpu.number));
  }
  if (settings_.has_task_clocks()) start_task_clocks(target);
  sampler_.ride_tick(settings_.clock == recording::Clock::tick);
  begin_segment(started_);
}

void SampleClocks::stop() {
  timers_.reset();
  sampler_.ride_tick(false);
  for (Cpu& cpu : cpus_) cpu.divisor = 1;
}

std::uint64_t SampleClocks::timer_samples() const {
  std::uint64_t samples = 0;
  for (const Cpu& cpu : cpus_)
    if (!cpu.rides_tick) samples += sampler_.counters(static_cast<std::size_t>(cpu.number)).taken;
  return samples;
}

void SampleClocks::measure_interrupt() {
  if (const Nanos cost = kernel::measure_interrupt_cost(settings_.frequency / first_divisor_)) interrupt_cost_ = cost;
}

void SampleClocks::note_interrupt_cost(Nanos time) {
  const std::uint64_t samples = timer_samples();
  if (interrupt_cost_ == 0 || samples == samples_noted_) return;
  recorder_.add(recording::InterruptCost{time, interrupt_cost_, samples - std::exchange(samples_noted_, samples)});
}

void SampleClocks::adjust(Cpu& cpu, Nanos time) {
  constexpr std::uint64_t kFewestSamples = 8;
  const skl_counters counters = sampler_.counters(static_cast<std::size_t>(cpu.number));
  const std::uint64_t samples = counters.taken - cpu.noted.taken;
  if (samples < kFewestSamples) return;
  const Nanos walk = static_cast<Nanos>((counters.program_ns - cpu.noted.program_ns) / samples);
  cpu.noted = counters;

  // A thread's own clock cannot be changed, and interrupts it also for the samples that are then left out.
  const Nanos interrupts = cpu.rides_tick ? 0 : interrupt_cost_;
  const Nanos cost = walk + (settings_.has_task_clocks() ? interrupts * cpu.divisor / first_divisor_ : interrupts);
  const auto wanted = [&](Nanos each) {
    return std::max(settings_.has_task_clocks() ? first_divisor_ : 1,
                    divisor_within(settings_.max_overhead_percent, each, settings_.period()));
  };
  // The rate rises only with room to spare, or it would change at every turn.
  const std::uint32_t divisor = std::clamp(cpu.divisor, wanted(cost), wanted(cost * 9 / 8));
  if (divisor == cpu.divisor) return;
  set_divisor(cpu, divisor);
  recorder_.add(recording::RateChange{time, static_cast<std::uint32_t>(cpu.number), divisor});
}

void SampleClocks::adjust(Nanos time) {
  if (time >= next_measurement_ && timer_samples() != samples_noted_) {
    measure_interrupt();
    note_interrupt_cost(time);
    next_measurement_ = time + std::clamp(time - started_, kFirstMeasurement, kLongestWithoutMeasurement);
  }
  for (Cpu& cpu : cpus_) adjust(cpu, time);
}

void SampleClocks::begin_segment(Nanos time) {
  for (const Cpu& cpu : cpus_)
    if (cpu.divisor != 1)
      recorder_.add(recording::RateChange{time, static_cast<std::uint32_t>(cpu.number), cpu.divisor});
}

void SampleClocks::end_segment(Nanos time) {
  if (interrupt_cost_ == 0 && timer_samples() != samples_noted_) measure_interrupt();
  note_interrupt_cost(time);
}

}  // namespace skewless::collect
