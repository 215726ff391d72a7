// The clock that samples each CPU, and keeping its cost within --max-overhead.
#pragma once

#include <optional>
#include <vector>

#include "capture/collect/interrupt_meter.h"
#include "capture/collect/settings.h"
#include "capture/collect/target.h"
#include "capture/kernel/clocks.h"
#include "capture/kernel/sampler.h"
#include "capture/kernel/task_events.h"

namespace skewless::collect {

class SampleClocks {
 public:
  SampleClocks(const Settings& settings, kernel::Sampler& sampler, Recorder& recorder);

  // Returns a notice if a thread may have no clock.
  [[nodiscard]] std::optional<std::string> start(Target& target, const kernel::TaskEvents& events);
  // Also for one that has come online. The records of its clock go to `buffer`.
  void start_cpu(int number, int buffer);
  void stop();
  bool are_running() const { return timers_.has_value(); }
  // About ten times a second: measures the interrupt when that is due, and lowers or raises the rates.
  void adjust(Nanos time);
  // A segment stands alone, so it gets the lowered rates at its start, and the interrupt's cost by its end.
  void begin_segment(Nanos time);
  void end_segment(Nanos time);

 private:
  struct Cpu {
    int number = 0;
    bool rides_tick = false;
    std::uint32_t divisor = 1;
    skl_counters noted{};  // when the divisor was last chosen
  };

  void set_divisor(Cpu& cpu, std::uint32_t divisor);
  void adjust(Cpu& cpu, Nanos time);
  std::uint64_t timer_samples() const;

  const Settings& settings_;
  kernel::Sampler& sampler_;
  Recorder& recorder_;
  std::vector<Cpu> cpus_;
  std::optional<kernel::Clocks> timers_;
  std::uint32_t first_divisor_ = 1;  // the threads' own clocks keep it
  InterruptMeter interrupts_;
};

}  // namespace skewless::collect
