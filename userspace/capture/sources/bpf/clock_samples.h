// Recording the samples of the CPU clock, and keeping their account.
#pragma once

#include "capture/sources/bpf/kernel_frames.h"
#include "capture/sources/bpf/ring_reader.h"

namespace skewless::capture {

class ClockSamples {
 public:
  ClockSamples(pipeline::Pipeline& pipeline, RingReader& ring, std::size_t state_count);

  // With a state's own counts, after each drain.
  void note_losses(std::size_t state, const skl_counters& counters, Nanos since, Nanos until);
  // By the kernel's numbers: all but those that wait for a table.
  std::uint64_t settled() const { return sent_ - held_ + lost_; }

 private:
  struct State {
    std::uint32_t last_added = 0;  // numbers of samples
    std::uint32_t last_recorded = 0;
    skl_counters noted{};
  };
  void record(FinishedStack& finished);

  pipeline::Recorder& recorder_;
  TracepointTrimmer tick_trimmer_;
  std::vector<State> states_;
  std::uint64_t sent_ = 0, held_ = 0, lost_ = 0;
};

}  // namespace skewless::capture
