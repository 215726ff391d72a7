// Where samples come from. Nothing after `collect` knows which engine ran.
#pragma once

#include <memory>

#include "capture/collect/capture.h"
#include "capture/collect/ledger.h"
#include "capture/collect/tracker.h"
#include "capture/kernel/task_events.h"

namespace skewless::collect {

// What a capture was asked for, and what it shares with the session.
struct Order {
  const Settings& settings;
  Target& target;
  markers::Collector& markers;
  runtimes::JitSetup* jit;
};

// The parts of the collector that every engine feeds.
struct Collection : Order {
  // Tables that find no room in `table_words` stay in the collector's own memory.
  Collection(const Order& order, std::span<std::uint32_t> table_words, std::span<skl_rule> rules,
             Recorder::NameKernelAddress name_kernel_address, Tracker::Listener& listener);

  // The collector wakes when this becomes readable.
  void watch(int fd) const;
  void read_targets(Nanos since);
  // What the kernel has told of tasks between two drains.
  void apply(const kernel::TaskEvents::Batch& batch, Nanos since, Nanos until);
  // Gives the CPUs that have come online, whose clocks the engine then starts again.
  std::vector<kernel::TaskEvents::ReturnedCpu> follow_returning_cpus(kernel::TaskEvents& tasks, Nanos time);
  // A notice that comes up during the capture.
  void tell(std::string notice);

  recording::Capture description;
  std::vector<std::string> notices;  // that hold for the whole capture
  std::vector<std::string> news;
  Fd wakers;
  process::FileCache files;
  tables::TableStore tables;
  Recorder recorder;
  Tracker tracker;
  Ledger ledger;
};

class Engine : protected Tracker::Listener {
 public:
  virtual Collection& collection() = 0;

  // Before the first start, if the targets run already.
  virtual void prepare_to_attach() {}
  // The first segment has begun.
  virtual void start(Nanos time) = 0;
  // Reads what the kernel has sent since `since`, and gives the time until which that goes.
  virtual Nanos drain(Nanos since) = 0;
  // About ten times a second.
  virtual void adjust(Nanos time) = 0;
  virtual void begin_segment(Nanos time) = 0;
  virtual void end_segment(Nanos time, Nanos drained_until) = 0;
  // With waits, it follows a drain. No sample is taken after the time that it gives.
  virtual Nanos stop(Nanos drained_until) = 0;
  // Once all that was sent until `time`, the end, has been drained.
  virtual void settle(Nanos time) = 0;

  // The time of the oldest sample that waits for a table.
  virtual std::optional<Nanos> waiting_since() const = 0;
  virtual bool has_unread_samples() = 0;
  // Of running threads, since the engine was made.
  struct Totals {
    std::uint64_t taken = 0;
    std::uint64_t recorded = 0;
    std::uint64_t complete = 0;
    std::uint64_t lost = 0;
  };
  virtual Totals totals() const = 0;
  // That the kernel holds for us.
  virtual std::size_t memory_bytes() const = 0;
};

enum class BpfParts : std::uint8_t { all, essential };
// Throws kernel::BpfUnavailable if the kernel will not have the programs.
std::unique_ptr<Engine> make_bpf_engine(const Order& order, BpfParts parts);
std::unique_ptr<Engine> make_perf_engine(const Order& order);

}  // namespace skewless::collect
