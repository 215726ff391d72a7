// From the ring's records to finished stacks.
#pragma once

#include <cstring>

#include "abi/ring.h"
#include "capture/collect/events.h"
#include "capture/collect/known_stacks.h"
#include "capture/collect/thread_queues.h"
#include "capture/collect/waits.h"
#include "capture/runtimes/common/interpreters.h"
#include "capture/tables/process_views.h"

namespace skewless::collect {

template <typename Record>
Record copy_of(std::string_view ring_record) {
  Record record;
  std::memcpy(&record, ring_record.data(), sizeof record);
  return record;
}

// A sample that the kernel walked to its end goes straight to the recorder. One that came with a snapshot is walked on
// here, and while it waits for a table its thread's later samples wait behind it, so that they stay in order.
class SampleQueue {
 public:
  // Called for each sample before anything else is done with it.
  using FindThread = std::function<const std::shared_ptr<process::Thread>&(Pid pid, Pid tid, Nanos time)>;
  SampleQueue(FindThread find_thread, process::ProcessTable& processes, tables::TableStore& tables,
              tables::ProcessViews& views, Recorder& recorder, Waits& waits, Events& events, kernel::Sampler& sampler,
              runtimes::Interpreters& interpreters);

  void add(std::string_view ring_record);
  // For a thread that was blocked before we came: its stack, to be walked from `frame` into a wait slot.
  void add_blocked(const std::shared_ptr<process::Thread>& thread, const skl_sample& header, const skl_frame& frame,
                   std::string stack);
  // Finishes the samples whose tables have come, and gives up on those that have waited too long.
  void advance(Nanos now) { waiting_.advance(now); }
  // The time of the oldest sample that waits.
  std::optional<Nanos> waiting_since() const { return waiting_.oldest(); }

  // Of running threads. The first two are the CPU clock's: those added, by the kernel's numbers, and those that wait.
  std::uint64_t sent() const { return sent_; }
  std::uint64_t held() const;
  std::size_t held_bytes() const { return waiting_.bytes(); }
  std::uint64_t recorded() const { return recorded_; }
  std::uint64_t complete() const { return complete_; }

 private:
  struct Snapshot {
    skl_resume resume{};
    std::vector<std::pair<Address, std::string>> ranges;
  };
  struct Item {
    std::shared_ptr<process::Thread> thread;
    skl_sample sample{};
    skl_wait wait{};  // if that is the sample's kind
    StackCopy stack;
    Snapshot snapshot;
    bool in_kernel = false;  // the kernel walked it to its end
    bool is_walked = false;
  };

  struct Cpu {
    Snapshot snapshot;             // its latest
    std::uint32_t last_added = 0;  // numbers of samples
    std::uint32_t last_recorded = 0;
  };

  bool has_waiting(const process::Thread& thread) const { return waiting_.has(thread.id); }
  void add_sample(std::string_view ring_record);
  void enqueue(Item item);
  // These return false while a table is missing, unless they may not wait.
  bool finish(Item& item, bool may_wait);
  bool walk(Item& item, bool may_wait);
  bool cut_at_stale_frame(Item& item, bool may_wait);
  bool walk_snapshot(Item& item, bool may_wait);
  skl_stack_end run_vm_pass(Item& item, std::span<const unwind::StackRange> ranges, skl_vm_code& own);
  skl_stack_end end_of(const process::Process& process, const skl_sample& sample, StackView stack) const;
  void deliver(const std::shared_ptr<process::Thread>& thread, const skl_sample& sample, StackView stack,
               bool in_kernel);

  FindThread find_thread_;
  process::ProcessTable& processes_;
  tables::TableStore& tables_;
  tables::ProcessViews& views_;
  Recorder& recorder_;
  Waits& waits_;
  Events& events_;
  runtimes::Interpreters& interpreters_;
  TracepointTrimmer tick_trimmer_;
  KnownStacks known_stacks_;
  std::vector<Cpu> cpus_;
  ThreadQueues<Item> waiting_{[this](Item& item, bool may_wait) { return finish(item, may_wait); }};
  std::vector<Address> scratch_;
  std::uint64_t sent_ = 0;
  std::uint64_t recorded_ = 0;
  std::uint64_t complete_ = 0;
};

}  // namespace skewless::collect
