// The programs that sample events, and what they count. See bpf/sources/events.h.
#pragma once

#include <algorithm>
#include <map>
#include <span>
#include <vector>

#include "abi/events.h"
#include "capture/features/events/event_spec.h"
#include "capture/kernel/sampler.h"

namespace skewless::capture {

struct EventSettings {
  std::vector<EventSpec> events;  // at most SKL_MAX_EVENTS. An index here is the event's number, less 1.
  double share = 1;               // of a CPU's time that each event's samples may take
  std::uint64_t heap_interval = 0;
  std::uint64_t managed_interval = 0;
};

// Of all CPUs, since the programs were loaded.
struct EventTotals {
  std::uint64_t taken = 0;
  std::uint64_t ring_full = 0;
  std::uint64_t no_state = 0;
};

class EventPrograms {
 public:
  static kernel::FeatureParts configure(sampler_bpf& bpf, const EventSettings& settings, std::size_t cpu_count);
  EventPrograms(sampler_bpf& bpf, EventSettings settings);

  std::span<const EventSpec> events() const { return settings_.events; }
  double share() const { return settings_.share; }
  bool has_syscalls() const {
    return std::ranges::count(settings_.events, EventSpec::Kind::syscalls, &EventSpec::kind) != 0;
  }

  // Attaches what all CPUs share. Nothing is sampled on one until it is started.
  void attach();
  // Also for a CPU that has been offline, which ends its perf events. `buffer` is the one that is told when the kernel
  // throttles a counter.
  void start_cpu(int cpu, int buffer);
  // No sample begins after this. It is quick, and detach() is not.
  void stop();
  // Gives the names of the counters that had to take turns with others, and so missed occurrences.
  std::vector<std::string> detach();
  // Now and then: keeps each counter's period long enough for its interrupts alone to stay within its share.
  void adjust_counter_periods(Nanos time);
  // Doubles the least gap between samples this many times.
  void set_backlog(std::uint32_t doublings);

  EventTotals totals(std::size_t index) const;
  std::vector<std::uint64_t> occurred_by_cpu(std::size_t index) const;
  std::uint64_t releases_lost() const;
  // How often the kernel did not run a program because another was under way, by event number. It is under 0 where
  // events share the program. Linux counts this for tracepoints from 6.7.
  std::map<std::uint32_t, std::uint64_t> skipped() const;

 private:
  static constexpr int kEveryCpu = -1;

  struct Attachment {
    Fd event;
    Fd link;
    int cpu = kEveryCpu;
  };
  struct Counter {
    std::size_t index = 0;
    int cpu = 0;
    int fd = -1;
    std::uint64_t period = 0;
    std::uint64_t counted = 0;  // when its period was last adjusted
  };

  std::span<skl_cpu_events> cpus() const { return kernel::span_of<skl_cpu_events>(memory_); }
  void link(Fd event, int program, std::size_t index, int cpu = kEveryCpu);
  void attach_counter(std::size_t index, int cpu, int buffer);
  void attach_probes(std::size_t index, const ProbeSites& sites, int program);

  sampler_bpf& bpf_;
  EventSettings settings_;
  MappedMemory memory_;
  std::vector<Attachment> attachments_;
  std::vector<Counter> counters_;
  Nanos last_adjusted_ = 0;
};

}  // namespace skewless::capture
