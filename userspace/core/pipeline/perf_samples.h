// From the samples of perf events, live or in a perf.data, to recorded ones. Their copies of stacks go no further.
#pragma once

#include "core/pipeline/snapshot.h"
#include "core/process/perf_records.h"

namespace skewless::pipeline {

class PerfSamples {
 public:
  // Samples with kernel frames wait for as long as `has_kernel_symbols` gives false.
  PerfSamples(Pipeline& pipeline, std::function<bool()> has_kernel_symbols)
      : pipeline_(pipeline), has_kernel_symbols_(std::move(has_kernel_symbols)) {}

  // `header` has the time, the CPU and the weight. The event must outlive the sample's wait.
  void add(const std::shared_ptr<process::Thread>& thread, const perf_event_attr& event,
           const process::PerfSample& sample, const recording::Sample& header);

  std::uint64_t recorded() const { return recorded_; }
  std::uint64_t deeper_than_copy() const { return deeper_than_copy_; }

 private:
  // These give false or nothing while a table or the kernel's symbols are missing, unless they may not wait.
  bool finish(const process::Thread& thread, const perf_event_attr& event, const process::PerfSample& sample,
              recording::Sample header, bool may_wait);
  std::optional<skl_stack_end> find_user_frames(const process::Process& process, const perf_event_attr& event,
                                                const process::PerfSample& sample, Nanos time, bool may_wait);
  void split_callchain(std::string_view callchain);
  bool is_between_programs() const;

  Pipeline& pipeline_;
  std::function<bool()> has_kernel_symbols_;
  // Of the sample in hand. A chain has an instruction, and then return addresses.
  std::vector<Address> kernel_chain_, user_chain_, user_;
  Snapshot snapshot_;
  std::uint64_t recorded_ = 0;
  std::uint64_t deeper_than_copy_ = 0;
};

}  // namespace skewless::pipeline
