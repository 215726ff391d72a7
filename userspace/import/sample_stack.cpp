#include "import/sample_stack.h"

#include <array>

#include "unwind/cursor.h"
#include "unwind/walk.h"

namespace skewless::importing {
namespace {

constexpr Nanos kLatest = INT64_MAX;

// DWARF's numbers for the registers of asm/perf_regs.h.
constexpr int kPc = -1, kUnused = -2;
constexpr std::array kX86Registers{0,       3,       2,       1,       4, 5, 6,  7,  kPc, kUnused, kUnused, kUnused,
                                   kUnused, kUnused, kUnused, kUnused, 8, 9, 10, 11, 12,  13,      14,      15};

int dwarf_number(std::size_t perf_number) {
  constexpr std::size_t kArm64Pc = 32;
  if (SKL_ARM64)
    return perf_number < kArm64Pc ? static_cast<int>(perf_number) : perf_number == kArm64Pc ? kPc : kUnused;
  return perf_number < kX86Registers.size() ? kX86Registers[perf_number] : kUnused;
}

skl_registers registers_of(std::string_view values, std::uint64_t mask) {
  skl_registers registers{};
  unwind::Cursor in(values);
  for (std::size_t bit = 0; bit < 64; ++bit) {
    if ((mask >> bit & 1) == 0) continue;
    const auto value = in.fixed<std::uint64_t>();
    if (const int number = dwarf_number(bit); number != kUnused)
      (number == kPc ? registers.pc : registers.by_dwarf_number[number]) = value;
  }
  return registers;
}

// An epilogue's CFI goes on listing the registers that it has popped. perf copies nothing below the stack pointer, but
// their values are back in the registers.
skl_rule without_popped_registers(skl_rule rule, const skl_frame& frame) {
  if (rule.kind != SKL_RULE_SP && rule.kind != SKL_RULE_FP) return rule;
  const Address cfa = (rule.kind == SKL_RULE_SP ? frame.sp : frame.fp) + static_cast<Address>(rule.cfa_offset);
  if (cfa + static_cast<Address>(rule.fp_slot * 8) < frame.sp) rule.fp_slot = 0;
  if (cfa + static_cast<Address>(rule.bx_slot * 8) < frame.sp) rule.bx_slot = 0;
  return rule;
}

recording::StackEnd walk_copy(const PerfSample& sample, const PerfEvent& event, const process::AddressSpace& memory,
                              MappedFiles& files, std::vector<Address>& frames) {
  const skl_registers registers = registers_of(sample.user_registers, event.attributes.sample_regs_user);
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
    return frames.empty() ? without_popped_registers(rule, frame) : rule;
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
