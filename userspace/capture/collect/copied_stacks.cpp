#include "capture/collect/copied_stacks.h"

#include <algorithm>

#include "abi/ring.h"
#include "core/base/files.h"
#include "core/unwind/perf_copy.h"

namespace skewless::collect {

void CopiedStacks::add(const std::shared_ptr<process::Thread>& thread, const kernel::CopiedSample& sample,
                       std::uint32_t periods) {
  // The kernel reports no mremap, so code can run in memory that no event told of.
  const process::Process& process = *thread->process;
  if (sample.kernel_chain.empty() && process.end == 0 && sample.time - process.read_time > kSecond &&
      process.memory.find(sample.registers.pc, sample.time) == nullptr)
    processes_.read(process.pid, sample.time);

  if (!waiting_.has(thread->id) && finish(*thread, sample, periods, true)) return;
  waiting_.add(thread->id, sample.time, sample.stack.size(), {thread, sample, periods, std::string(sample.stack)});
}

// Reading them takes longer than the buffers last.
bool CopiedStacks::has_kernel_symbols() {
  if (kernel_symbols_) return true;
  if (!reading_symbols_.valid())
    reading_symbols_ = std::async(
        std::launch::async, [] { return std::make_unique<process::Kallsyms>(open_regular("/proc/kallsyms").get()); });
  if (reading_symbols_.wait_for(std::chrono::seconds(0)) == std::future_status::ready)
    kernel_symbols_ = reading_symbols_.get();
  return kernel_symbols_ != nullptr;
}

std::string CopiedStacks::name_kernel_address(Address address) const {
  const process::Kallsyms::Symbol* symbol = kernel_symbols_ ? kernel_symbols_->symbol_before(address) : nullptr;
  return symbol != nullptr ? std::string(symbol->name) : "";
}

// In an exec or an exit, the registers are those of a program that is no longer in memory.
bool CopiedStacks::is_between_programs(std::span<const Address> kernel_chain) const {
  return std::ranges::any_of(kernel_chain, [this](Address address) {
    const std::string name = name_kernel_address(address - 1);
    return name == "do_exit" || name == "bprm_execve" || name == "load_elf_binary" || name.ends_with("sys_execve");
  });
}

std::optional<skl_stack_end> CopiedStacks::walk(const process::Thread& thread, const kernel::CopiedSample& sample,
                                                bool may_wait) {
  skl_frame first{};
  skl_first_frame(&sample.registers, &first);
  const process::Mapping* mapping = nullptr;
  bool table_missing = false;
  bool on_other_stack = false;
  const auto find_rule = [&](Address pc) -> std::optional<skl_rule> {
    if (mapping == nullptr || !mapping->contains(pc)) {
      const process::Mapping* other = thread.process->memory.find(pc, sample.time);
      if (other == nullptr) return std::nullopt;
      mapping = other;
    }
    const auto number = tables_.rule_number(*mapping, pc);
    table_missing = !number;
    const skl_rule& rule = tables_.rules().data()[number.value_or(unwind::RuleSet::kUnsupported)];
    on_other_stack = on_other_stack || rule.kind == SKL_RULE_OTHER_STACK || rule.kind == SKL_RULE_SIGNAL;
    return user_.empty() ? unwind::without_popped_registers(rule, first) : rule;
  };
  const unwind::StackRange copy{first.sp, sample.stack};
  const skl_stack_end end = unwind::walk(first, &sample.registers, {&copy, 1}, find_rule, user_);
  if (table_missing) return may_wait ? std::nullopt : std::optional(SKL_END_TABLE_NOT_READY);

  if (end != SKL_END_COMPLETE && mapping != nullptr && tables_.is_unreadable(*mapping)) return SKL_END_FILE_UNREADABLE;
  return end == SKL_END_UNREADABLE_STACK && (sample.stack_is_cut || on_other_stack) ? SKL_END_SNAPSHOT_LIMIT : end;
}

std::optional<skl_stack_end> CopiedStacks::find_user_frames(const process::Thread& thread,
                                                            const kernel::CopiedSample& sample, bool may_wait) {
  using enum kernel::CopiedSample::Abi;
  user_.clear();
  if (sample.abi == none) return SKL_END_COMPLETE;
  const process::AddressSpace& memory = thread.process->memory;
  const bool has_no_program = memory.find(sample.registers.pc, sample.time) == nullptr ||
                              (mode_ == recording::UnwindMode::automatic && sample.stack.empty());
  if (has_no_program && is_between_programs(sample.kernel_chain)) return SKL_END_COMPLETE;
  if (mode_ == recording::UnwindMode::automatic && sample.abi == native) return walk(thread, sample, may_wait);

  user_.push_back(sample.registers.pc);
  if (mode_ == recording::UnwindMode::leaf) return SKL_END_LEAF_ONLY;
  if (mode_ == recording::UnwindMode::automatic) return SKL_END_NO_UNWIND_INFO;
  // Code without frame pointers leads anywhere.
  for (std::size_t i = 1; i < sample.user_chain.size() && memory.find(sample.user_chain[i] - 1, sample.time); ++i)
    user_.push_back(sample.user_chain[i] - 1);
  return SKL_END_FRAME_POINTERS;
}

bool CopiedStacks::finish(const process::Thread& thread, const kernel::CopiedSample& sample, std::uint32_t periods,
                          bool may_wait) {
  if (!sample.kernel_chain.empty() && !has_kernel_symbols() && may_wait) return false;
  std::optional<skl_stack_end> end = find_user_frames(thread, sample, may_wait);
  if (!end) return false;
  if (end == SKL_END_COMPLETE && sample.kernel_chain.size() >= SKL_MAX_KERNEL_FRAMES) end = SKL_END_DEPTH_LIMIT;
  const bool is_complete = end == SKL_END_COMPLETE;
  recorder_.add_sample(
      {.time = sample.time, .end = *end, .cpu = static_cast<std::uint32_t>(sample.cpu), .periods = periods}, thread,
      {.user = user_, .kernel = sample.kernel_chain, .is_complete = is_complete}, sample.time);
  ++recorded_;
  complete_ += is_complete ? 1 : 0;
  return true;
}

}  // namespace skewless::collect
