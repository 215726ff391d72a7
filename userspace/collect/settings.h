#pragma once

#include <cstdint>
#include <vector>

#include "kernel/requirements.h"
#include "recording/records.h"

namespace skewless::collect {

// How to sample.
struct Settings {
  std::uint32_t frequency = kernel::kDefaultFrequency;
  recording::UnwindMode unwind = recording::UnwindMode::automatic;
  std::vector<int> cpus;           // empty: all that are online
  std::uint64_t buffer_bytes = 0;  // 0: by the number of CPUs and the rate
  bool off_cpu = false;
  bool per_task = false;

  Nanos period() const { return kSecond / frequency; }
  bool operator==(const Settings&) const = default;
};

}  // namespace skewless::collect
