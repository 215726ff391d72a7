#include "core/unwind/perf_copy.h"

#include <array>

#include "core/base/units.h"
#include "core/unwind/cursor.h"

namespace skewless::unwind {
namespace {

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

}  // namespace

std::uint64_t perf_register_mask() {
  std::uint64_t mask = 0;
  for (std::size_t bit = 0; bit < 64; ++bit) mask |= std::uint64_t{dwarf_number(bit) != kUnused} << bit;
  return mask;
}

skl_registers perf_registers(std::string_view values, std::uint64_t mask) {
  skl_registers registers{};
  Cursor in(values);
  for (std::size_t bit = 0; bit < 64; ++bit) {
    if ((mask >> bit & 1) == 0) continue;
    const auto value = in.fixed<std::uint64_t>();
    if (const int number = dwarf_number(bit); number != kUnused)
      (number == kPc ? registers.pc : registers.by_dwarf_number[number]) = value;
  }
  return registers;
}

skl_rule without_popped_registers(skl_rule rule, const skl_frame& frame) {
  if (rule.kind != SKL_RULE_SP && rule.kind != SKL_RULE_FP) return rule;
  const Address cfa = (rule.kind == SKL_RULE_SP ? frame.sp : frame.fp) + static_cast<Address>(rule.cfa_offset);
  if (cfa + static_cast<Address>(rule.fp_slot * 8) < frame.sp) rule.fp_slot = 0;
  if (cfa + static_cast<Address>(rule.bx_slot * 8) < frame.sp) rule.bx_slot = 0;
  return rule;
}

}  // namespace skewless::unwind
