#include "core/pipeline/perf_samples.h"

#include <algorithm>

#include "core/unwind/cursor.h"
#include "core/unwind/perf_copy.h"

namespace skewless::pipeline {

using process::has;

void PerfSamples::add(const std::shared_ptr<process::Thread>& thread, const perf_event_attr& event,
                      const process::PerfSample& sample, const recording::Sample& header) {
  if (sample.mode == process::CpuMode::user && !sample.user_registers.empty())
    pipeline_.look_for_code(*thread->process, unwind::perf_registers(sample.user_registers, event.sample_regs_user).pc,
                            header.time);
  if (!pipeline_.waiting.has(thread->id) && finish(*thread, event, sample, header, true)) return;

  auto finish_later = [this, thread, &event, held = sample, header, callchain = std::string(sample.callchain),
                       registers = std::string(sample.user_registers),
                       stack = std::string(sample.stack)](bool may_wait) mutable {
    held.callchain = callchain;
    held.user_registers = registers;
    held.stack = stack;
    return finish(*thread, event, held, header, may_wait);
  };
  const std::size_t bytes =
      sizeof finish_later + sample.callchain.size() + sample.user_registers.size() + sample.stack.size();
  pipeline_.waiting.add(thread->id, header.time, bytes, std::move(finish_later));
}

// The chain is cut into parts by markers.
void PerfSamples::split_callchain(std::string_view callchain) {
  kernel_chain_.clear();
  user_chain_.clear();
  std::vector<Address>* part = nullptr;
  for (unwind::Cursor in(callchain); !in.empty();) {
    const auto address = in.fixed<Address>();
    if (address >= PERF_CONTEXT_MAX)
      part = address == PERF_CONTEXT_KERNEL ? &kernel_chain_ : address == PERF_CONTEXT_USER ? &user_chain_ : nullptr;
    else if (part != nullptr && part->size() < SKL_MAX_FRAMES)
      part->push_back(address);
  }
}

// In an exec or an exit, the registers are those of a program that is no longer in memory.
bool PerfSamples::is_between_programs() const {
  return std::ranges::any_of(kernel_chain_, [this](Address address) {
    const std::string name = pipeline_.recorder.name_kernel_address(address - 1);
    return name == "do_exit" || name == "bprm_execve" || name == "load_elf_binary" || name.ends_with("sys_execve");
  });
}

std::optional<skl_stack_end> PerfSamples::find_user_frames(const process::Process& process,
                                                           const perf_event_attr& event,
                                                           const process::PerfSample& sample, Nanos time,
                                                           bool may_wait) {
  const bool has_copy = has(event, PERF_SAMPLE_STACK_USER) && has(event, PERF_SAMPLE_REGS_USER);
  user_.clear();
  if (has(event, PERF_SAMPLE_REGS_USER)) {
    if (sample.user_registers.empty()) return SKL_END_COMPLETE;  // a kernel thread
    snapshot_.registers = unwind::perf_registers(sample.user_registers, event.sample_regs_user);
    const Address pc = snapshot_.registers.pc;
    const bool has_no_program = process.memory.find(pc, time) == nullptr || (has_copy && sample.stack.empty());
    if (has_no_program && is_between_programs()) return SKL_END_COMPLETE;
    if (user_chain_.empty()) user_chain_.push_back(pc);
  }
  if (has_copy && !sample.is_32_bit) {
    skl_first_frame(&snapshot_.registers, &snapshot_.frame);
    snapshot_.ranges.assign({{snapshot_.frame.sp, sample.stack}});
    snapshot_.is_cut = sample.stack_is_cut;
    return walk_snapshot(pipeline_, process, time, snapshot_, user_, may_wait);
  }
  take_frame_pointer_chain(process, time, user_chain_, 1, user_);
  if (has_copy) return SKL_END_NO_UNWIND_INFO;
  const bool has_chain = has(event, PERF_SAMPLE_CALLCHAIN) && event.exclude_callchain_user == 0;
  return has_chain ? SKL_END_FRAME_POINTERS : SKL_END_LEAF_ONLY;
}

bool PerfSamples::finish(const process::Thread& thread, const perf_event_attr& event, const process::PerfSample& sample,
                         recording::Sample header, bool may_wait) {
  const bool in_kernel = sample.mode == process::CpuMode::kernel;
  split_callchain(sample.callchain);
  if (!in_kernel) kernel_chain_.clear();
  if (!kernel_chain_.empty() && !has_kernel_symbols_() && may_wait) return false;
  const std::optional<skl_stack_end> end = find_user_frames(*thread.process, event, sample, header.time, may_wait);
  if (!end) return false;
  if (has(event, PERF_SAMPLE_IP)) {
    // A precise event knows the instruction better than the registers do, and `perf report` goes by it.
    std::vector<Address>& innermost = in_kernel ? kernel_chain_ : user_;
    if (innermost.empty()) innermost.emplace_back();
    innermost.front() = sample.ip;
  }
  const StackView stack{.user = user_, .kernel = kernel_chain_, .is_complete = end == SKL_END_COMPLETE};
  header.end = label_of(pipeline_, *thread.process, header.time, stack, *end);
  pipeline_.recorder.add_sample(header, thread, stack, header.time);
  ++recorded_;
  deeper_than_copy_ += header.end == SKL_END_SNAPSHOT_LIMIT ? 1 : 0;
  return true;
}

}  // namespace skewless::pipeline
