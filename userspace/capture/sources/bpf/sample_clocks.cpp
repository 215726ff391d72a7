#include "capture/sources/bpf/sample_clocks.h"

#include <algorithm>

#include "capture/kernel/interrupt_cost.h"
#include "capture/kernel/scheduler_tick.h"

namespace skewless::capture {

SampleClocks::SampleClocks(const BpfParts& parts, Nanos interrupt_cost)
    : parts_(parts), interrupts_(recorder_, interrupt_cost, [this] {
        return kernel::measure_interrupt_cost(settings_.frequency / first_divisor_, busiest_cpu());
      }) {
  if (!settings_.samples_cpu_time()) return;
  if (settings_.clock == recording::Clock::timer) {
    first_divisor_ = interrupts_.first_divisor(settings_.overhead_percent_each(), settings_.period());
    return;
  }
  tick_check_.emplace();
  for (const skl_record_kind kind : {SKL_RECORD_SAMPLE, SKL_RECORD_CHECK})
    parts.ring.on_stack(kind, [this, kind](const FinishedStack& finished) {
      const bool is_from_tick = (finished.header.flags & SKL_SAMPLE_IN_TICK) != 0;
      if (tick_check_ && (is_from_tick || kind == SKL_RECORD_CHECK))
        tick_check_->add(finished.stack, is_from_tick, finished.thread->process->name);
    });
}

// That has taken the most samples since the last call, or -1.
int SampleClocks::busiest_cpu() {
  std::pair<std::uint64_t, int> busiest{0, -1};
  for (Cpu& cpu : cpus_) {
    const std::uint64_t taken = sampler_.counters(static_cast<std::size_t>(cpu.number)).taken;
    const std::uint64_t lately = taken - std::exchange(cpu.taken_when_measured, taken);
    if (lately > busiest.first && !cpu.rides_tick) busiest = {lately, cpu.number};
  }
  return busiest.second;
}

void SampleClocks::apply_period(const Cpu& cpu) {
  if (cpu.rides_tick) return checks_->set_period(cpu.number, cpu.period->period());
  // Before and after, since a tick may come in between, and we may then be preempted.
  sampler_.forget_last_tick(static_cast<std::size_t>(cpu.number));
  timers_->set_period(cpu.number, cpu.period->period());
  sampler_.forget_last_tick(static_cast<std::size_t>(cpu.number));
}

void SampleClocks::set_divisor(Cpu& cpu, std::uint32_t divisor) {
  const Nanos interval = divisor * settings_.period();
  const bool has_timer = !cpu.rides_tick && !settings_.has_task_clocks();
  const Nanos tick =
      cpu.rides_tick ? kernel::tick_length() : (has_timer ? divisor : first_divisor_) * settings_.period();
  const std::vector<Nanos> means = has_timer && can_split_ ? cpu.split.periods(interval) : std::vector{interval};
  cpu.extra_clocks.clear();
  sampler_.forget_last_tick(static_cast<std::size_t>(cpu.number));
  sampler_.set_clock_periods(
      cpu.number, {.tick = tick, .sample = interval, .rides_tick = cpu.rides_tick, .is_split = means.size() > 1});
  cpu.divisor = divisor;
  largest_divisor_ = std::max(largest_divisor_, divisor);
  if (!has_timer) return;
  cpu.period.emplace(means.front(), now());
  apply_period(cpu);
  try {
    for (const Nanos mean : std::span(means).subspan(1)) {
      ExtraClock& extra = cpu.extra_clocks.emplace_back(sampler_.tick_program(), mean);
      extra.clock.add({}, cpu.number, cpu.buffer, extra.period.period());
    }
  } catch (const Error& error) {
    can_split_ = false;
    parts_.pipeline.tell_for_good(fmt::format("Loops with short sleeps may get too few samples: {}", error.what()));
    set_divisor(cpu, divisor);
  }
}

// One clock at a time, or all would begin their periods together.
void SampleClocks::vary_periods(Cpu& cpu) {
  const auto index = static_cast<std::ptrdiff_t>(adjustments_ % (cpu.extra_clocks.size() + 1));
  if (index == 0 && cpu.period->redraw(now())) apply_period(cpu);
  if (index == 0) return;
  ExtraClock& extra = *std::next(cpu.extra_clocks.begin(), index - 1);
  if (extra.period.redraw(now())) extra.clock.set_period(cpu.number, extra.period.period());
}

void SampleClocks::start_cpu(int number, int buffer) {
  if (!settings_.samples_cpu_time() || !settings_.samples_on(number)) return;
  const auto known = std::ranges::find(cpus_, number, &Cpu::number);
  Cpu& cpu = known != cpus_.end() ? *known : cpus_.emplace_back(Cpu{.number = number, .divisor = first_divisor_});
  cpu.buffer = buffer;
  cpu.noted = sampler_.counters(static_cast<std::size_t>(number));
  if (cpu.rides_tick) cpu.taken_in_tick = cpu.noted.taken;
  cpu.rides_tick = tick_check_ && std::ranges::count(kernel::cpus_without_tick(), number) == 0;
  set_divisor(cpu, cpu.divisor);
  if (cpu.rides_tick)
    checks_->add({}, number, buffer, cpu.period.emplace(TickCheck::kPeriod, now()).period());
  else if (cpu.period)
    timers_->add({}, number, buffer, cpu.period->period());
}

void SampleClocks::check_tick() {
  const std::optional<std::string> process =
      tick_check_ ? tick_check_->disagreement(settings_.period(), largest_divisor_ * settings_.period()) : std::nullopt;
  if (!process) return;
  tick_check_.reset();
  checks_.reset();
  parts_.pipeline.tell(fmt::format(
      "'{}' keeps step with the scheduler's tick, so its samples {}. Record such work with --clock timer.", *process,
      timers_ ? fmt::format("of the first {:.1f} s are skewed. A timer has taken over", to_seconds(now() - started_))
              : "are skewed"));
  if (!timers_) return;
  for (const auto& [cpu, buffer] : parts_.tasks.fds()) start_cpu(cpu, buffer);
}

void SampleClocks::start(Nanos) {
  const Nanos time = started_ = now();
  timers_.emplace(sampler_.tick_program());
  if (tick_check_) checks_.emplace(sampler_.check_program());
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
  checks_.reset();
  sampler_.ride_tick(false);
  for (Cpu& cpu : cpus_) {
    cpu.extra_clocks.clear();
    cpu.divisor = first_divisor_;
  }
}

std::uint64_t SampleClocks::timer_samples() const {
  std::uint64_t samples = 0;
  for (const Cpu& cpu : cpus_)
    if (!cpu.rides_tick) samples += sampler_.counters(static_cast<std::size_t>(cpu.number)).taken - cpu.taken_in_tick;
  return samples;
}

void SampleClocks::adjust(Cpu& cpu, Nanos time) {
  constexpr std::uint64_t kFewestSamples = 8;
  const skl_counters counters = sampler_.counters(static_cast<std::size_t>(cpu.number));
  if (cpu.period && !cpu.rides_tick && cpu.split.update(counters.taken, counters.after_switch))
    set_divisor(cpu, cpu.divisor);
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
  check_tick();
  for (Cpu& cpu : cpus_) {
    adjust(cpu, time);
    if (cpu.period) vary_periods(cpu);
  }
  ++adjustments_;
}

void SampleClocks::begin_segment(Nanos time) {
  for (const Cpu& cpu : cpus_)
    if (cpu.divisor != 1 && timers_)
      recorder_.add(recording::RateChange{time, static_cast<std::uint32_t>(cpu.number), cpu.divisor});
}

}  // namespace skewless::capture
