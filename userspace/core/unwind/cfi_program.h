// Running the instructions of CFI entries.
#pragma once

#include <span>
#include <vector>

#include "core/unwind/cfi.h"
#include "core/unwind/cursor.h"
#include "core/unwind/frame_state.h"
#include "core/unwind/rule.h"

namespace skewless::unwind {

class CfiProgram {
 public:
  CfiProgram(const Cfi& cfi, const Machine& machine);

  // From an instruction that cannot be understood, the rest of the function is SKL_RULE_UNSUPPORTED.
  // There is at least one row. They last until the next call.
  std::span<const Row> rows_of(const Fde& fde);

 private:
  static constexpr std::size_t kMostRememberedStates = 64;
  static constexpr std::size_t kMostRowsInFunction = std::size_t{1} << 20;

  void begin(std::uint32_t cie);
  // Runs one instruction, and gives the number of code units that it moves on by.
  std::uint64_t execute(Cursor& code);
  void set_place(std::uint64_t dwarf_register, Place place);
  void restore_place(std::uint64_t dwarf_register);
  Place* place_in(FrameState& state, std::uint64_t dwarf_register) const;
  std::int64_t scaled(std::uint64_t factor) const;

  const Cfi& cfi_;
  Machine machine_;
  const Cie* cie_ = nullptr;
  bool cie_is_sound_ = false;
  FrameState initial_;
  FrameState state_;
  std::vector<FrameState> remembered_;
  std::vector<Row> rows_;
};

}  // namespace skewless::unwind
