// From the kernel's copies of stacks to recorded samples. The copies go no further.
#pragma once

#include <future>

#include "capture/collect/thread_queues.h"
#include "capture/collect/tracker.h"
#include "capture/kernel/stack_copier.h"
#include "core/process/kallsyms.h"

namespace skewless::collect {

class CopiedStacks {
 public:
  CopiedStacks(recording::UnwindMode mode, process::ProcessTable& processes,
               tables::TableStore& tables, Recorder& recorder)
      : mode_(mode), processes_(processes), tables_(tables), recorder_(recorder) {}

  void add(const std::shared_ptr<process::Thread>& thread, const kernel::CopiedSample& sample, std::uint32_t periods);
  void advance(Nanos now) { waiting_.advance(now); }
  std::optional<Nanos> waiting_since() const { return waiting_.oldest(); }
  // Empty if unknown.
  std::string name_kernel_address(Address address) const;

  std::uint64_t held() const {
    return waiting_.count_if([](const Item&) { return true; });
  }
  std::uint64_t recorded() const { return recorded_; }
  std::uint64_t complete() const { return complete_; }

 private:
  struct Item {
    std::shared_ptr<process::Thread> thread;
    kernel::CopiedSample sample;
    std::uint32_t periods;
    std::string stack;  // in place of the sample's
  };

  // These give false or nothing while a table or the kernel's symbols are missing, unless they may not wait.
  bool finish(const process::Thread& thread, const kernel::CopiedSample& sample, std::uint32_t periods, bool may_wait);
  bool has_kernel_symbols();
  std::optional<skl_stack_end> find_user_frames(const process::Thread& thread, const kernel::CopiedSample& sample,
                                                bool may_wait);
  std::optional<skl_stack_end> walk(const process::Thread& thread, const kernel::CopiedSample& sample, bool may_wait);
  bool is_between_programs(std::span<const Address> kernel_chain) const;

  recording::UnwindMode mode_;
  process::ProcessTable& processes_;
  tables::TableStore& tables_;
  Recorder& recorder_;
  ThreadQueues<Item> waiting_{[this](Item& item, bool may_wait) {
    item.sample.stack = item.stack;
    return finish(*item.thread, item.sample, item.periods, may_wait);
  }};
  std::future<std::unique_ptr<process::Kallsyms>> reading_symbols_;
  std::unique_ptr<process::Kallsyms> kernel_symbols_;
  std::vector<Address> user_;  // of the sample in hand
  std::uint64_t recorded_ = 0;
  std::uint64_t complete_ = 0;
};

}  // namespace skewless::collect
