#include "read/import/sample_stack.h"

#include "core/unwind/cursor.h"
#include "core/unwind/perf_copy.h"
#include "core/unwind/walk.h"

namespace skewless::importing {
namespace {

constexpr Nanos kLatest = INT64_MAX;

recording::StackEnd walk_copy(const PerfSample& sample, const PerfEvent& event, const process::AddressSpace& memory,
                              MappedFiles& files, std::vector<Address>& frames) {
  const skl_registers registers = unwind::perf_registers(sample.user_registers, event.attributes.sample_regs_user);
  if (sample.is_32_bit) {
    frames.push_back(registers.pc);
    return SKL_END_NO_UNWIND_INFO;
  }
  skl_frame frame{};
  skl_first_frame(&registers, &frame);
  const process::Mapping* mapping = nullptr;
  const auto find_rule = [&](Address pc) -> std::optional<skl_rule> {
    if (mapping == nullptr || !mapping->contains(pc)) {
      const process::Mapping* other = memory.find(pc, kLatest);
      if (other == nullptr) return std::nullopt;
      mapping = other;
    }
    const skl_rule rule = files.rule_at(*mapping, pc);
    return frames.empty() ? unwind::without_popped_registers(rule, frame) : rule;
  };
  const unwind::StackRange copy{frame.sp, sample.stack};
  const recording::StackEnd end = unwind::walk(frame, &registers, {&copy, 1}, find_rule, frames);
  if (end != SKL_END_COMPLETE && mapping != nullptr && files.is_missing(*mapping)) return SKL_END_FILE_UNREADABLE;
  return end == SKL_END_UNREADABLE_STACK && sample.stack_is_cut ? SKL_END_SNAPSHOT_LIMIT : end;
}

// The chain is cut into parts by markers. All but the first of each part are return addresses.
void split_callchain(std::string_view chain, const process::AddressSpace& memory, SampleStack& stack) {
  std::vector<Address>* part = nullptr;
  for (unwind::Cursor in(chain); !in.empty();) {
    const auto address = in.fixed<Address>();
    if (address >= PERF_CONTEXT_MAX) {
      part = address == PERF_CONTEXT_KERNEL ? &stack.kernel : address == PERF_CONTEXT_USER ? &stack.user : nullptr;
    } else if (part != nullptr && part->empty()) {
      part->push_back(address);
    } else if (part != nullptr) {
      // Code without frame pointers leads anywhere.
      if (part->size() == SKL_MAX_FRAMES || (part == &stack.user && memory.find(address - 1, kLatest) == nullptr))
        return;
      part->push_back(address - 1);
    }
  }
}

}  // namespace

void SampleStack::read(const PerfSample& sample, const PerfEvent& event, const process::AddressSpace& memory,
                       MappedFiles& files) {
  user.clear();
  kernel.clear();
  split_callchain(sample.callchain, memory, *this);
  if (event.has(PERF_SAMPLE_STACK_USER) && !sample.user_registers.empty()) {
    user.clear();
    end = walk_copy(sample, event, memory, files, user);
  } else if (event.has(PERF_SAMPLE_STACK_USER)) {
    end = SKL_END_COMPLETE;  // a kernel thread
  } else {
    end = event.has(PERF_SAMPLE_CALLCHAIN) && event.attributes.exclude_callchain_user == 0 ? SKL_END_FRAME_POINTERS
                                                                                           : SKL_END_LEAF_ONLY;
  }
  // A precise event knows the instruction better than the registers do, and `perf report` goes by it.
  if (sample.mode != CpuMode::kernel) kernel.clear();
  std::vector<Address>& innermost = sample.mode == CpuMode::kernel ? kernel : user;
  if (innermost.empty()) innermost.emplace_back();
  if (event.has(PERF_SAMPLE_IP)) innermost.front() = sample.ip;
}

}  // namespace skewless::importing
