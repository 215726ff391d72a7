// What is certain of an x86-64 frame at one instruction. Unlike a FrameShape it follows every register, because
// assembly keeps the old stack pointer wherever it has room.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "core/unwind/instruction.h"
#include "core/unwind/rule.h"

namespace skewless::unwind {

class FrameFacts {
 public:
  // `rule` is of the kind SKL_RULE_SP.
  explicit FrameFacts(skl_rule rule);

  bool operator==(const FrameFacts&) const = default;

  // Nothing if it does what no function does, such as writing over its return address.
  std::optional<FrameFacts> after(const Instruction& instruction) const;
  // Keeps what also holds on another path.
  void meet(const FrameFacts& other);

  std::optional<std::int32_t> sp_depth() const { return depth_[kSp]; }
  // Nothing if no register leads to the frame.
  std::optional<skl_rule> rule() const;
  bool can_restore_caller() const {
    return (!fp_.is_changed || fp_.saved_at != 0) && (!bx_.is_changed || bx_.saved_at != 0);
  }
  // Whether following `rule` is sure to give the caller and its registers.
  bool confirms(skl_rule rule) const;

 private:
  static constexpr std::size_t kSp = 7;
  using Depth = std::optional<std::int32_t>;  // bytes below the CFA

  // A word of a realigned stack that points into the frame.
  struct Link {
    std::int32_t offset;  // from the stack pointer
    std::int32_t depth;

    bool operator==(const Link&) const = default;
  };
  // A register that the caller's frame may be found by.
  struct Kept {
    std::int32_t saved_at = 0;  // as in SavedAt
    bool is_changed = false;

    bool operator==(const Kept&) const = default;
  };

  Kept* kept(std::size_t name);
  void move_sp(const Instruction& instruction, const FrameFacts& before);
  bool store(const Instruction::Move& move, const FrameFacts& before);
  Depth loaded(const Instruction::Move& move) const;

  std::array<Depth, 16> depth_;  // of what each register points at, by DWARF's numbers
  std::optional<Link> link_;
  Kept fp_;
  Kept bx_;
};

}  // namespace skewless::unwind
