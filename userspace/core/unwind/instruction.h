// Machine instructions, reduced to where they go and what they do to the stack.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "core/base/units.h"

namespace skewless::unwind {

struct Code {
  ElfAddress start;
  std::string_view bytes;
};

struct Instruction {
  enum Flow : std::uint8_t {
    next,
    padding,
    call,
    branch,  // to the target, or on
    jump,
    computed_jump,
    linkage_jump,  // through the global offset table
    leave,         // a return
    trap,
  };
  struct Change {
    enum Kind : std::uint8_t { none, add, other_plus, zero, unknown };  // the other is fp for sp, and sp for fp
    Kind kind = none;
    std::int32_t amount = 0;
  };
  // A register's move to or from the stack, at an offset from the stack pointer that the instruction leaves.
  struct Transfer {
    enum Kind : std::uint8_t { none, store, load };
    Kind kind = none;
    std::int32_t offset = 0;
  };
  // A whole register's move to or from `base` + `offset`, or that sum's into it. Registers have DWARF's numbers. A push
  // and a pop count from the stack pointer that they leave.
  struct Move {
    enum Kind : std::uint8_t { none, store, load, address };
    Kind kind = none;
    std::uint8_t name = 0;
    std::uint8_t base = 0;
    std::int32_t offset = 0;
  };

  ElfAddress address = 0;
  ElfAddress target = 0;  // of a direct call or jump
  std::uint8_t size = 0;
  Flow flow = next;
  Change sp;
  Change fp;
  Transfer fp_transfer;
  Transfer bx_transfer;
  Transfer link_transfer;
  // Only on x86-64.
  Move move;
  std::uint16_t written = 0;  // a bit for each register
};

// Append every instruction of the code, from its first byte on. Bytes that are no instruction become traps.
void decode_x86(const Code& code, std::vector<Instruction>& instructions);
void decode_arm64(const Code& code, std::vector<Instruction>& instructions);

// The index of the instruction that begins at `address`. They are sorted.
inline std::optional<std::size_t> instruction_at(std::span<const Instruction> instructions, ElfAddress address) {
  const auto found = std::ranges::lower_bound(instructions, address, {}, &Instruction::address);
  if (found == instructions.end() || found->address != address) return std::nullopt;
  return found - instructions.begin();
}

}  // namespace skewless::unwind
