#include "capture/sources/bpf/sample_clocks.h"

#include <algorithm>

#include "capture/kernel/interrupt_cost.h"
#include "capture/kernel/requirements.h"
#include "capture/kernel/scheduler_tick.h"
#include "core/base/clock.h"

namespace skewless::capture {

SampleClocks::SampleClocks(const BpfParts& parts)
    : parts_(parts),
      interrupts_(recorder_, [this] { return kernel::measure_interrupt_cost(settings_.frequency / first_divisor_); }) {
  if (settings_.samples_cpu_time() && settings_.clock == recording::Clock::timer)
    first_divisor_ = interrupts_.first_divisor(settings_.overhead_percent_each(), settings_.period());
}

void SampleClocks::set_divisor(Cpu& cpu, std::uint32_t divisor) {
  const Nanos interval = divisor * settings_.period();
  const bool has_timer = !cpu.rides_tick && !settings_.has_task_clocks();
  const Nanos tick =
      cpu.rides_tick ? kernel::tick_length() : (has_timer ? divisor : first_divisor_) * settings_.period();
  sampler_.set_clock_periods(cpu.number, {.tick = tick, .sample = interval, .rides_tick = cpu.rides_tick});
  if (has_timer) timers_->set_period(cpu.number, interval);
  cpu.divisor = divisor;
}

void SampleClocks::start_cpu(int number, int buffer) {
  if (!settings_.samples_cpu_time() || !settings_.samples_on(number)) return;
  const bool rides_tick =
      settings_.clock == recording::Clock::tick && std::ranges::count(kernel::cpus_without_tick(), number) == 0;
  const auto known = std::ranges::find(cpus_, number, &Cpu::number);
  Cpu& cpu = known != cpus_.end() ? *known : cpus_.emplace_back(Cpu{number, rides_tick, first_divisor_});
  cpu.noted = sampler_.counters(static_cast<std::size_t>(number));
  set_divisor(cpu, cpu.divisor);
  if (!rides_tick && !settings_.has_task_clocks()) timers_->add({}, number, buffer, cpu.divisor * settings_.period());
}

void SampleClocks::start(Nanos) {
  const Nanos time = now();
  timers_.emplace(sampler_.tick_program());
  const std::map<int, int> buffers = parts_.tasks.fds();
  for (const auto& [cpu, buffer] : buffers) start_cpu(cpu, buffer);
  interrupts_.start(time, timer_samples());
  const auto add_clocks = [&](const kernel::Scope& scope) {
    for (const Cpu& cpu : cpus_)
      if (buffers.contains(cpu.number))
        timers_->add(scope, cpu.number, buffers.at(cpu.number), first_divisor_ * settings_.period());
  };
  auto notice = settings_.has_task_clocks() ? parts_.target.open_events(add_clocks) : std::nullopt;
  sampler_.ride_tick(settings_.clock == recording::Clock::tick);
  begin_segment(time);
  if (notice) parts_.pipeline.tell(std::move(*notice));
}

void SampleClocks::stop(Nanos) {
  timers_.reset();
  sampler_.ride_tick(false);
  for (Cpu& cpu : cpus_) cpu.divisor = first_divisor_;
}

std::uint64_t SampleClocks::timer_samples() const {
  std::uint64_t samples = 0;
  for (const Cpu& cpu : cpus_)
    if (!cpu.rides_tick) samples += sampler_.counters(static_cast<std::size_t>(cpu.number)).taken;
  return samples;
}

void SampleClocks::adjust(Cpu& cpu, Nanos time) {
  constexpr std::uint64_t kFewestSamples = 8;
  const skl_counters counters = sampler_.counters(static_cast<std::size_t>(cpu.number));
  const std::uint64_t samples = counters.taken - cpu.noted.taken;
  if (samples < kFewestSamples) return;
  const Nanos walk = static_cast<Nanos>((counters.program_ns - cpu.noted.program_ns) / samples);
  cpu.noted = counters;

  // A thread's own clock cannot be changed, and interrupts it also for the samples that are then left out.
  const Nanos interrupts = cpu.rides_tick ? 0 : interrupts_.cost();
  const Nanos cost = walk + (settings_.has_task_clocks() ? interrupts * cpu.divisor / first_divisor_ : interrupts);
  const auto wanted = [&](Nanos each) {
    return std::max(settings_.has_task_clocks() ? first_divisor_ : 1,
                    divisor_within(settings_.overhead_percent_each(), each, settings_.period()));
  };
  // The rate rises only with room to spare, or it would change at every adjustment.
  const std::uint32_t divisor = std::clamp(cpu.divisor, wanted(cost), wanted(cost * 9 / 8));
  if (divisor == cpu.divisor) return;
  set_divisor(cpu, divisor);
  recorder_.add(recording::RateChange{time, static_cast<std::uint32_t>(cpu.number), divisor});
}

void SampleClocks::adjust(Nanos time) {
  interrupts_.update(time, timer_samples());
  for (Cpu& cpu : cpus_) adjust(cpu, time);
}

void SampleClocks::begin_segment(Nanos time) {
  for (const Cpu& cpu : cpus_)
    if (cpu.divisor != 1 && timers_)
      recorder_.add(recording::RateChange{time, static_cast<std::uint32_t>(cpu.number), cpu.divisor});
}

}  // namespace skewless::capture
