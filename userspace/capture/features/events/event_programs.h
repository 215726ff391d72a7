// The programs that sample events, and what they count. See bpf/sources/events.h.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "abi/events.h"
#include "capture/features/events/event_spec.h"
#include "capture/sources/bpf/bpf_engine.h"

namespace skewless::capture {

struct EventSettings {
  std::vector<EventSpec> events;  // at most SKL_MAX_EVENTS. An index here is the event's number, less 1.
  double share = 1;               // of a CPU's time that each event's samples may take
  std::uint64_t heap_interval = 0;
  std::uint64_t managed_interval = 0;
};

class EventPrograms final : public pipeline::Hooks {
 public:
  static kernel::FeatureParts configure(sampler_bpf& bpf, const EventSettings& settings, std::size_t cpu_count);
  EventPrograms(const BpfParts& parts, EventSettings settings);

  std::span<const EventSpec> events() const { return settings_.events; }
  bool is_running() const { return running_since_.has_value(); }

  void start(Nanos) override;
  // Also for a CPU that has been offline, which ends its perf events. `buffer` is the one that is told when the kernel
  // throttles a counter.
  void start_cpu(int cpu, int buffer) override;
  // Keeps each counter's period long enough for its interrupts alone to stay within its share.
  void adjust(Nanos time) override;
  // No sample begins after this. It is quick, and detaching is not.
  void stop(Nanos) override;
  void stopped() override;

  // Doubles the least gap between samples this many times.
  void set_backlog(std::uint32_t doublings);

  // Only `taken`, `ring_full` and `no_state`: of all CPUs, since the programs were loaded.
  skl_event_counters totals(std::size_t index) const;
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
  void tell_of_costly_probes();

  const BpfParts parts_;
  sampler_bpf& bpf_ = parts_.sampler.object();
  EventSettings settings_;
  MappedMemory memory_;
  std::vector<Attachment> attachments_;
  std::vector<Counter> counters_;
  Nanos last_adjusted_ = 0;
  std::optional<Nanos> running_since_;
  Nanos time_run_ = 0;  // before that
};

}  // namespace skewless::capture
