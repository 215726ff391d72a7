#include "capture/features/heap/probe_places.h"

#include <algorithm>

#include "abi/registers.h"
#include "core/elf/bytes.h"
#include "core/elf/find_symbol.h"
#include "core/elf/plt.h"
#include "core/unwind/instruction.h"

namespace skewless::capture {
namespace {

using unwind::Instruction;

constexpr std::uint64_t kLongestPrologue = 96;
constexpr std::uint64_t kLongestAllocatorFunction = 64 * kKiB;
constexpr std::size_t kMostFunctionsReached = 32;

std::vector<Instruction> instructions_in(const elf::ElfFile& file, unwind::FunctionRange range, std::uint64_t most) {
  std::vector<Instruction> instructions;
  const unwind::Code code{range.start, elf::bytes_at(file, range.start, std::min(range.end - range.start, most))};
  (SKL_ARM64 ? unwind::decode_arm64 : unwind::decode_x86)(code, instructions);
  return instructions;
}

bool jumps_directly(const Instruction& instruction) {
  return instruction.flow == Instruction::branch || instruction.flow == Instruction::jump;
}

bool pushes_register(const Instruction& instruction) {
  return instruction.move.kind == Instruction::Move::store && instruction.sp.amount == -8 && instruction.size <= 2;
}

}  // namespace

ProbePlace place_at_entry(const elf::ElfFile& file, unwind::FunctionRange function, std::uint16_t arguments,
                          bool may_move_stack) {
  // A system call shows by what it does to r11.
  constexpr int kStack = 1 << 7, kR11 = 1 << 11;
  const int kept = arguments | kR11 | (may_move_stack ? 0 : kStack);
  if (SKL_ARM64) return {function.start};
  for (const Instruction& instruction : instructions_in(file, function, kLongestPrologue)) {
    if (jumps_directly(instruction) || pushes_register(instruction)) return {instruction.address, false};
    if (instruction.flow > Instruction::padding || (instruction.written & kept) != 0) break;
  }
  return {function.start};
}

unwind::FunctionRange after_go_stack_check(const elf::ElfFile& file, unwind::FunctionRange function) {
  const std::vector<Instruction> code = instructions_in(file, function, kLongestAllocatorFunction);
  const bool may_begin_again = std::ranges::any_of(
      code, [&](const Instruction& each) { return each.flow == Instruction::jump && each.target == function.start; });
  const auto check = std::ranges::find(code, Instruction::branch, &Instruction::flow);
  if (!may_begin_again || check == code.end()) return function;
  return {check->address + check->size, function.end};
}

ElfAddress last_counter_in(const elf::ElfFile& file, unwind::FunctionRange function) {
  // lea COUNTER(%rip), %reg; lock xadd %other, (%reg)
  constexpr std::size_t kLeaBytes = 7;
  ElfAddress counter = 0;
  for (const Instruction& each : instructions_in(file, function, kLongestAllocatorFunction)) {
    const std::string_view code = elf::bytes_at(file, each.address, kLeaBytes + 4);
    if (each.size == kLeaBytes && code.size() == kLeaBytes + 4 && code[1] == '\x8d' && (code[2] & 0xc7) == 5 &&
        code[kLeaBytes] == '\xf0' && code.ends_with("\x0f\xc1"))
      counter = each.address + kLeaBytes + static_cast<ElfAddress>(elf::load<std::int32_t>(code, 3));
  }
  return counter;
}

FunctionReach reach_of(const elf::ElfFile& file, const std::vector<unwind::FunctionRange>& functions,
                       unwind::FunctionRange function) {
  FunctionReach reach{{function}};
  elf::PltStubs stubs(file, {});
  for (std::size_t next = 0; next < reach.code.size(); ++next) {
    for (const Instruction& instruction : instructions_in(file, reach.code[next], kLongestAllocatorFunction)) {
      if (instruction.flow == Instruction::leave) reach.returns.push_back(instruction.address);
      if (!jumps_directly(instruction)) continue;
      // A library reaches the functions that it exports through stubs, as another's would.
      const auto exported = stubs.in_section(instruction.target)
                                ? elf::find_exported(file, stubs.callee(instruction.target))
                                : std::nullopt;
      const ElfAddress target = exported ? exported->st_value : instruction.target;
      const auto has_target = [&](const unwind::FunctionRange& range) {
        return range.start <= target && target < range.end;
      };
      if (std::ranges::any_of(reach.code, has_target)) continue;
      const auto found = std::ranges::upper_bound(functions, target, {}, &unwind::FunctionRange::end);
      if (found != functions.end() && has_target(*found) && reach.code.size() < kMostFunctionsReached)
        reach.code.push_back(*found);
    }
  }
  return reach;
}

}  // namespace skewless::capture
