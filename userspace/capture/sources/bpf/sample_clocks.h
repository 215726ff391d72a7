// The clock that samples each CPU, and keeping it fair and its cost within --max-overhead.
#pragma once

#include <list>
#include <optional>
#include <vector>

#include "capture/kernel/clocks.h"
#include "capture/sources/bpf/bpf_engine.h"
#include "capture/sources/bpf/tick_check.h"
#include "capture/sources/interrupt_meter.h"
#include "capture/sources/varied_period.h"
#include "core/base/clock.h"

namespace skewless::capture {

class SampleClocks final : public pipeline::Hooks {
 public:
  SampleClocks(const BpfParts& parts, Nanos interrupt_cost);

  void start(Nanos) override;
  void start_cpu(int number, int buffer) override;
  // Measures the interrupt when that is due, varies the periods, and lowers or raises the rates.
  void adjust(Nanos time) override;
  // A segment gets the lowered rates at its start, and the interrupt's cost by its end.
  void begin_segment(Nanos time) override;
  void end_segment(Nanos time, Nanos) override { interrupts_.end_segment(time, timer_samples()); }
  void stop(Nanos) override;
  void settle(Nanos) override { check_tick(); }

 private:
  struct ExtraClock {
    ExtraClock(int program, Nanos mean) : clock(program), period(mean, now()) {}
    kernel::Clocks clock;
    VariedPeriod period;
  };
  struct Cpu {
    int number = 0;
    int buffer = -1;
    bool rides_tick = false;
    std::uint32_t divisor = 1;
    skl_counters noted{};             // when the divisor was last chosen
    std::uint64_t taken_in_tick = 0;  // before the tick gave way
    std::uint64_t taken_when_measured = 0;
    std::optional<VariedPeriod> period;  // of its timer, or of the clock that checks its tick
    TimerSplit split;
    std::list<ExtraClock> extra_clocks;  // while its timer is split
  };

  void set_divisor(Cpu& cpu, std::uint32_t divisor);
  void apply_period(const Cpu& cpu);
  void vary_periods(Cpu& cpu);
  void check_tick();
  int busiest_cpu();
  void adjust(Cpu& cpu, Nanos time);
  std::uint64_t timer_samples() const;

  const BpfParts parts_;
  const Settings& settings_ = parts_.settings;
  kernel::Sampler& sampler_ = parts_.sampler;
  pipeline::Recorder& recorder_ = parts_.pipeline.recorder;
  std::vector<Cpu> cpus_;
  std::optional<kernel::Clocks> timers_, checks_;
  std::optional<TickCheck> tick_check_;  // for as long as the tick is used
  std::uint32_t largest_divisor_ = 1;
  bool can_split_ = true;
  std::size_t adjustments_ = 0;
  Nanos started_ = 0;
  std::uint32_t first_divisor_ = 1;  // the threads' own clocks keep it
  InterruptMeter interrupts_;
};

}  // namespace skewless::capture
