// Finding out whether the scheduler's tick gives a fair sample. Its own samples cannot show that: work that keeps step
// with it looks like any other. So they are held against those of a sparse clock that keeps step with nothing.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/base/id_map.h"
#include "core/pipeline/stack.h"

namespace skewless::capture {

class TickCheck {
 public:
  static constexpr Nanos kPeriod = 50 * kMillisecond;

  void add(pipeline::StackView stack, bool is_from_tick, const std::string& process);
  // The name of a process in which the two clocks disagree beyond chance. The tick has sampled each CPU with a period
  // between these two.
  std::optional<std::string> disagreement(Nanos shortest_period, Nanos longest_period);

 private:
  struct Place {
    std::uint32_t ticks = 0;
    std::uint32_t checks = 0;
    std::string process;
  };
  IdMap<Address, Place> places_;
  std::uint64_t samples_ = 0;
  std::vector<Address> keys_;
};

}  // namespace skewless::capture
