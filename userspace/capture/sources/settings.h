#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "capture/kernel/requirements.h"
#include "capture/kernel/scheduler_tick.h"
#include "core/recording/records.h"

namespace skewless::capture {

inline std::uint32_t default_frequency(recording::Clock clock) {
  return clock == recording::Clock::tick ? kernel::tick_frequency() : kernel::kDefaultFrequency;
}

// How to sample.
struct Settings {
  static constexpr double kDefaultMaxOverhead = 50;
  static constexpr double kDefaultProbeOverhead = 10;

  std::optional<recording::Engine> engine;  // none: BPF where it can be had
  std::uint32_t frequency = kernel::kDefaultFrequency;
  recording::UnwindMode unwind = recording::UnwindMode::automatic;
  std::vector<int> cpus;           // empty: all that are online
  std::uint64_t buffer_bytes = 0;  // 0: by the number of CPUs and the rate
  bool off_cpu = false;
  bool requests = false;  // only with `off_cpu`
  bool command_lines = true;
  bool per_task = false;
  recording::Clock clock = recording::Clock::timer;
  double max_overhead_percent = kDefaultMaxOverhead;
  std::vector<std::string> events;     // as -e names them; with none, and no heap, it is the CPU clock
  std::uint64_t event_count = 0;       // occurrences for each sample; 0: each event's default
  std::uint64_t heap_interval = 0;     // the mean number of bytes between two sampled allocations; 0: none is
  std::string heap_library;            // the path of the library that samples them; empty if none does
  std::string heap_program;            // of the command that gets the library
  std::uint64_t managed_interval = 0;  // as heap_interval, for the heaps of HotSpot and Go
  double probe_overhead_percent = kDefaultProbeOverhead;  // the limit for probes on a target's own allocator
  bool is_windowed = false;                               // a recording may begin in the middle of the sampling

  bool has_other_events() const {
    return heap_interval != 0 || std::ranges::count(events, recording::kCpuClockEvent) != std::ssize(events);
  }
  bool comes_in_bursts() const { return off_cpu || has_other_events(); }
  bool samples_cpu_time() const {
    return !has_other_events() || std::ranges::count(events, recording::kCpuClockEvent) != 0;
  }
  // Null if there is none.
  const char* option_that_needs_bpf() const {
    if (off_cpu) return requests ? "--requests" : "--off-cpu";
    if (clock == recording::Clock::tick) return "--clock tick";
    if (heap_interval != 0) return "--heap";
    return has_other_events() ? "-e" : nullptr;
  }
  // The events share the limit evenly, so that a storm of one thins no other.
  double overhead_percent_each() const {
    return max_overhead_percent /
           static_cast<double>(std::max<std::size_t>(events.size() + (heap_interval != 0 ? 1 : 0), 1));
  }
  Nanos period() const { return kSecond / frequency; }
  bool samples_on(int cpu) const { return cpus.empty() || std::ranges::count(cpus, cpu) != 0; }
  std::vector<int> sampled_cpus() const { return cpus.empty() ? kernel::online_cpus() : cpus; }
  // The tick interrupts nobody for our sake, so it needs none.
  bool has_task_clocks() const { return per_task && clock == recording::Clock::timer; }
  bool operator==(const Settings&) const = default;
};

}  // namespace skewless::capture
