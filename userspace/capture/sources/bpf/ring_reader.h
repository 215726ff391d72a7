// Telling the ring's records apart, and finishing the stacks among them.
#pragma once

#include "abi/ring.h"
#include "capture/runtimes/common/interpreters.h"
#include "capture/sources/bpf/known_stacks.h"
#include "capture/sources/bpf/process_views.h"
#include "core/elf/bytes.h"
#include "core/pipeline/snapshot.h"

namespace skewless::capture {

struct FinishedStack {
  const std::shared_ptr<process::Thread>& thread;  // null for a task that is no target
  const skl_sample& header;
  recording::Sample sample;  // all that the header and the walk tell
  pipeline::StackView stack;
};

// A stack that the kernel walked to its end is handed on at once. One that came with a snapshot is walked on here, and
// may have to wait for a table.
class RingReader {
 public:
  // Without `interpreters`, no stack has script frames.
  RingReader(pipeline::Pipeline& pipeline, ProcessViews& views, runtimes::Interpreters* interpreters,
             std::size_t state_count);

  // Handlers are called in the order in which they were added. These get a record as it leaves the ring.
  void on_bytes(skl_record_kind kind, std::function<void(std::string_view)> handle) {
    kinds_.at(kind).on_bytes.push_back(std::move(handle));
  }
  template <typename Record, typename Handle>
  void on(skl_record_kind kind, Handle handle) {
    on_bytes(kind, [handle](std::string_view bytes) { handle(elf::load<Record>(bytes, 0)); });
  }
  // For a kind that is a skl_sample with its frames: once its stack is finished, in the order of its thread's.
  void on_stack(skl_record_kind kind, std::function<void(FinishedStack&)> handle) {
    kinds_.at(kind).on_stack.push_back(std::move(handle));
  }

  void add(std::string_view record);
  // A copy of a sleeping thread's stack that the collector has made itself, to be walked from `frame`.
  void add_sleeping(const std::shared_ptr<process::Thread>& thread, const skl_sample& header, const skl_frame& frame,
                    std::string stack);

 private:
  struct Handlers {
    std::vector<std::function<void(std::string_view)>> on_bytes;
    std::vector<std::function<void(FinishedStack&)>> on_stack;
  };
  struct SentSnapshot {
    skl_resume resume{};
    std::vector<std::pair<Address, std::string>> ranges;
  };
  struct HeldStack {
    std::shared_ptr<process::Thread> thread;
    skl_sample header{};
    pipeline::StackCopy stack;
    SentSnapshot snapshot;
    bool in_kernel = false;  // the kernel walked it to its end
    bool is_walked = false;
  };

  void add_stack_page(std::string_view record);
  void add_stack(std::string_view record);
  void hold(HeldStack held);
  // These give false while a table is missing, unless they may not wait.
  bool walk(HeldStack& held, bool may_wait);
  bool cut_at_stale_frame(HeldStack& held, bool may_wait);
  bool walk_snapshot(HeldStack& held, bool may_wait);
  skl_stack_end run_vm_pass(HeldStack& held, pipeline::Snapshot& snapshot, skl_vm_code& code);
  void deliver(const std::shared_ptr<process::Thread>& thread, const skl_sample& header, pipeline::StackView stack,
               bool in_kernel);

  pipeline::Pipeline& pipeline_;
  ProcessViews& views_;
  runtimes::Interpreters* interpreters_;
  std::array<Handlers, SKL_RECORD_KINDS> kinds_;
  KnownStacks known_stacks_;
  std::vector<SentSnapshot> snapshots_;  // each state's latest
  std::vector<Address> chain_;
};

}  // namespace skewless::capture
