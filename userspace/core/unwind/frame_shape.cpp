#include "core/unwind/frame_shape.h"

namespace skewless::unwind {
namespace {

using Depth = std::optional<std::int64_t>;

Depth depth_after(Instruction::Change change, Depth own, Depth other) {
  switch (change.kind) {
    case Instruction::Change::none: return own;
    case Instruction::Change::add: return own ? Depth(*own - change.amount) : std::nullopt;
    case Instruction::Change::other_plus: return other ? Depth(*other - change.amount) : std::nullopt;
    default: return std::nullopt;
  }
}

// The first store of a callee-saved register is the one that saves the caller's value.
void follow_transfer(Instruction::Transfer transfer, std::int64_t sp_depth, std::int64_t& saved_at) {
  const std::int64_t at = transfer.offset - sp_depth;
  if (transfer.kind == Instruction::Transfer::store && saved_at == 0 && at < 0) saved_at = at;
  if (transfer.kind == Instruction::Transfer::load && saved_at == at) saved_at = 0;
}

void follow_copy(const Instruction& instruction, const FrameShape& before, FrameShape& next) {
  constexpr unsigned kPreserved = 0b1111'0000'0000'1000;  // rbx, and r12 to r15
  const Instruction::Move& move = instruction.move;
  if (before.copy && (instruction.written >> before.copy->name & 1) != 0) next.copy.reset();
  if (move.kind != Instruction::Move::address) return;
  if (move.base == kX86.sp && move.offset == 0 && before.sp_depth && (kPreserved >> move.name & 1) != 0)
    next.copy = {move.name, *before.sp_depth};
  if (move.name == kX86.sp && before.copy && move.base == before.copy->name)
    next.sp_depth = before.copy->depth - move.offset;
}

}  // namespace

FrameShape FrameShape::at_entry(const Machine& machine) {
  return machine.is_arm64 ? FrameShape{.sp_depth = 0} : FrameShape{.sp_depth = 8, .saved = {.ra = -8}};
}

FrameShape FrameShape::after(const Instruction& instruction) const {
  FrameShape next = *this;
  next.sp_depth = depth_after(instruction.sp, sp_depth, fp_depth);
  next.fp_depth = depth_after(instruction.fp, fp_depth, sp_depth);
  follow_copy(instruction, *this, next);
  if (next.sp_depth) {
    follow_transfer(instruction.fp_transfer, *next.sp_depth, next.saved.fp);
    follow_transfer(instruction.bx_transfer, *next.sp_depth, next.saved.bx);
    follow_transfer(instruction.link_transfer, *next.sp_depth, next.saved.ra);
  }
  // Both ABIs have a program or a thread begin by clearing the frame pointer. Nothing else may without saving it.
  if (instruction.fp.kind == Instruction::Change::zero && saved.fp == 0) next.is_outermost = true;
  return next;
}

bool FrameShape::agrees_with(const FrameShape& other) const {
  if (is_outermost || other.is_outermost) return is_outermost == other.is_outermost;
  if (has_frame_record() && other.has_frame_record()) return fp_depth == other.fp_depth;
  return sp_depth == other.sp_depth && (sp_depth || fp_depth || copy == other.copy);
}

skl_rule FrameShape::rule() const {
  if (is_outermost) return make_rule(SKL_RULE_END);
  if (fp_depth && (has_frame_record() || !sp_depth)) return make_rule(SKL_RULE_FP, *fp_depth, saved);
  if (sp_depth) return make_rule(SKL_RULE_SP, *sp_depth, saved);
  if (!copy) return make_rule(SKL_RULE_NO_INFO);
  if (copy->name == kX86.bx) return make_rule(SKL_RULE_BX, copy->depth, saved);
  return make_rule(SKL_RULE_REGISTER, copy->depth, {saved.ra, saved.fp, std::int64_t{copy->name} * 8});
}

}  // namespace skewless::unwind
