// What CFI says of one instruction, as far as a walk cares, and the rule that expresses it.
#pragma once

#include <cstdint>
#include <string_view>

#include "abi/table.h"

namespace skewless::unwind {

// DWARF's numbers for the registers that a walk follows.
struct Machine {
  static constexpr std::uint64_t kNone = UINT64_MAX;

  bool is_arm64;
  std::uint64_t sp;
  std::uint64_t fp;
  std::uint64_t bx;
  std::uint64_t link;  // holds a return address that is not on the stack
  std::uint64_t general_registers;
};

inline constexpr Machine kX86{.is_arm64 = false, .sp = 7, .fp = 6, .bx = 3, .link = 5, .general_registers = 16};
inline constexpr Machine kArm64{
    .is_arm64 = true, .sp = 31, .fp = 29, .bx = Machine::kNone, .link = 30, .general_registers = 31};

// Where the caller's value of a register is.
struct Place {
  enum Kind : std::uint8_t { unchanged, undefined, at_cfa_offset, in_register, at_frame_pointer, elsewhere };
  Kind kind = unchanged;
  std::int64_t number = 0;  // the offset or the register
};

struct FrameState {
  std::uint64_t cfa_register = Machine::kNone;
  std::int64_t cfa_offset = 0;
  std::string_view cfa_expression;  // if not empty, it stands for the two above
  Place ra;
  Place fp;
  Place bx;
  Place sp;
};

// The place that a DW_CFA_expression describes.
Place place_of_expression(std::string_view expression, const Machine& machine);

skl_rule rule_for(const FrameState& state, const Machine& machine);

// For the trampoline that a signal handler returns to, whose frame the kernel lays out.
skl_rule signal_rule(const Machine& machine);

}  // namespace skewless::unwind
