// The clock that samples each CPU, and keeping its cost within --max-overhead.
#pragma once

#include <optional>
#include <vector>

#include "capture/kernel/clocks.h"
#include "capture/sources/bpf/bpf_engine.h"
#include "capture/sources/interrupt_meter.h"

namespace skewless::capture {

class SampleClocks final : public pipeline::Hooks {
 public:
  explicit SampleClocks(const BpfParts& parts);

  void start(Nanos) override;
  void start_cpu(int number, int buffer) override;
  // Measures the interrupt when that is due, and lowers or raises the rates.
  void adjust(Nanos time) override;
  // A segment gets the lowered rates at its start, and the interrupt's cost by its end.
  void begin_segment(Nanos time) override;
  void end_segment(Nanos time, Nanos) override { interrupts_.end_segment(time, timer_samples()); }
  void stop(Nanos) override;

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

  const BpfParts parts_;
  const Settings& settings_ = parts_.settings;
  kernel::Sampler& sampler_ = parts_.sampler;
  pipeline::Recorder& recorder_ = parts_.pipeline.recorder;
  std::vector<Cpu> cpus_;
  std::optional<kernel::Clocks> timers_;
  std::uint32_t first_divisor_ = 1;  // the threads' own clocks keep it
  InterruptMeter interrupts_;
};

}  // namespace skewless::capture
