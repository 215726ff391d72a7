// What following a function's instructions has shown of its frame.
#pragma once

#include <cstdint>
#include <optional>

#include "core/unwind/frame_state.h"
#include "core/unwind/instruction.h"
#include "core/unwind/rule.h"

namespace skewless::unwind {

struct FrameShape {
  std::optional<std::int64_t> sp_depth;  // bytes below the CFA
  std::optional<std::int64_t> fp_depth;
  SavedAt saved;
  bool is_outermost = false;
  // Assembly that aligns its stack keeps the old stack pointer in some other register that calls preserve.
  struct Copy {
    std::uint8_t name;
    std::int64_t depth;

    bool operator==(const Copy&) const = default;
  };
  std::optional<Copy> copy{};

  bool operator==(const FrameShape&) const = default;

  // At a function's first instruction.
  static FrameShape at_entry(const Machine& machine);

  FrameShape after(const Instruction& instruction) const;

  // The frame pointer points at the caller's, with the return address above it.
  bool has_frame_record() const { return fp_depth && *fp_depth == -saved.fp && saved.ra == saved.fp + 8; }
  bool is_lost() const { return !is_outermost && !sp_depth && !fp_depth && !copy; }
  // Whether two paths to one instruction can both be right.
  bool agrees_with(const FrameShape& other) const;
  skl_rule rule() const;
};

}  // namespace skewless::unwind
