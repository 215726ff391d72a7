#include "core/unwind/frame_facts.h"

#include "core/unwind/frame_state.h"

namespace skewless::unwind {
namespace {

using Move = Instruction::Move;

// No frame is this large, so sums of such numbers cannot overflow.
std::optional<std::int32_t> minus(std::optional<std::int32_t> depth, std::int32_t bytes) {
  constexpr std::int64_t kLargest = 1 << 28;
  const std::int64_t result = std::int64_t{depth.value_or(0)} - bytes;
  if (!depth || result < -kLargest || result > kLargest) return std::nullopt;
  return static_cast<std::int32_t>(result);
}

}  // namespace

FrameFacts::FrameFacts(skl_rule rule)
    : fp_{static_cast<std::int32_t>(rule.fp_slot * 8), rule.fp_slot != 0},
      bx_{static_cast<std::int32_t>(rule.bx_slot * 8), rule.bx_slot != 0} {
  depth_[kSp] = static_cast<std::int32_t>(rule.cfa_offset);
}

FrameFacts::Kept* FrameFacts::kept(std::size_t name) {
  if (name == kX86.fp) return &fp_;
  return name == kX86.bx ? &bx_ : nullptr;
}

FrameFacts::Depth FrameFacts::loaded(const Move& move) const {
  return link_ && move.base == kSp && move.offset == link_->offset ? Depth(link_->depth) : std::nullopt;
}

void FrameFacts::move_sp(const Instruction& instruction, const FrameFacts& before) {
  using Change = Instruction::Change;
  const Change change = instruction.sp;
  if (change.kind == Change::none) return;
  const Depth offset = link_ && change.kind == Change::add ? minus(link_->offset, change.amount) : std::nullopt;
  link_ = offset ? std::optional(Link{*offset, link_->depth}) : std::nullopt;

  const Move& move = instruction.move;
  if (change.kind != Change::unknown && change.kind != Change::zero)
    depth_[kSp] = minus(before.depth_[change.kind == Change::add ? kSp : kX86.fp], change.amount);
  else if (move.name == kSp && move.kind == Move::address)
    depth_[kSp] = minus(before.depth_[move.base], move.offset);
  else
    depth_[kSp] = move.name == kSp && move.kind == Move::load ? before.loaded(move) : std::nullopt;
}

bool FrameFacts::store(const Move& move, const FrameFacts& before) {
  Depth at = minus(depth_[move.base], move.offset);
  if (at == 8) return false;
  Kept* stored = kept(move.name);
  if (stored != nullptr && !stored->is_changed && stored->saved_at == 0 && at > 8) stored->saved_at = -*at;
  if (move.base != kSp) return true;
  if (loaded(move)) link_.reset();
  // Only one saved pointer into the frame is tracked. A later one replaces it, since code that moves its frame keeps
  // the newest copy, unless it points deeper: then it is a pointer to a local.
  const Depth value = before.depth_[move.name];
  if (value && !depth_[kSp] && (!link_ || link_->depth >= *value)) link_ = Link{move.offset, *value};
  return true;
}

std::optional<FrameFacts> FrameFacts::after(const Instruction& instruction) const {
  constexpr std::uint16_t kCallerSaved = 0b0000'1111'0011'0111;
  FrameFacts next = *this;
  next.move_sp(instruction, *this);
  if (next.depth_[kSp] && *next.depth_[kSp] < 8) return std::nullopt;

  const Move& move = instruction.move;
  if (move.kind == Move::store && !next.store(move, *this)) return std::nullopt;
  const Depth source = minus(next.depth_[move.base], move.offset);
  const Depth result = move.kind == Move::load ? next.loaded(move) : minus(depth_[move.base], move.offset);
  const unsigned written = instruction.written | (instruction.flow == Instruction::call ? kCallerSaved : 0U);
  for (std::size_t name = 0; name < depth_.size(); ++name) {
    if (name == kSp || (written >> name & 1) == 0) continue;
    const bool is_moved = move.name == name && (move.kind == Move::load || move.kind == Move::address);
    next.depth_[name] = is_moved ? result : std::nullopt;
    if (Kept* changed = next.kept(name)) {
      const bool is_restored = is_moved && move.kind == Move::load && source == -changed->saved_at;
      *changed = is_restored ? Kept{} : Kept{changed->saved_at, true};
    }
  }
  return next;
}

void FrameFacts::meet(const FrameFacts& other) {
  for (std::size_t name = 0; name < depth_.size(); ++name)
    if (depth_[name] != other.depth_[name]) depth_[name].reset();
  if (link_ != other.link_) link_.reset();
  for (const auto& [ours, theirs] : {std::pair(&fp_, other.fp_), std::pair(&bx_, other.bx_)}) {
    if (ours->saved_at != theirs.saved_at) ours->saved_at = 0;
    ours->is_changed |= theirs.is_changed;
  }
}

std::optional<skl_rule> FrameFacts::rule() const {
  const SavedAt saved{-8, fp_.saved_at, bx_.saved_at};
  if (depth_[kSp]) return make_rule(SKL_RULE_SP, *depth_[kSp], saved);
  if (depth_[kX86.fp]) return make_rule(SKL_RULE_FP, *depth_[kX86.fp], saved);
  if (link_) return make_deref_rule(SKL_RULE_DEREF_SP, link_->offset, link_->depth, saved);
  if (depth_[kX86.bx]) return make_rule(SKL_RULE_BX, *depth_[kX86.bx], saved);
  for (std::size_t name = 0; name < depth_.size(); ++name) {
    if (depth_[name])
      return make_rule(SKL_RULE_REGISTER, *depth_[name], {saved.ra, saved.fp, static_cast<std::int64_t>(name) * 8});
  }
  return std::nullopt;
}

bool FrameFacts::confirms(skl_rule rule) const {
  const auto offset = static_cast<std::int32_t>(rule.cfa_offset);
  if (fp_.is_changed && fp_.saved_at != 0 && rule.fp_slot * 8 != fp_.saved_at) return false;
  if (rule.kind == SKL_RULE_DEREF_SP) return link_ == Link{offset, static_cast<std::int32_t>(rule.ra_slot * 8)};
  if (rule.ra_slot != -1) return false;
  switch (rule.kind) {
    case SKL_RULE_SP: return depth_[kSp] == offset;
    case SKL_RULE_FP: return depth_[kX86.fp] == offset;
    case SKL_RULE_BX: return depth_[kX86.bx] == offset;
    case SKL_RULE_REGISTER: return depth_[static_cast<std::size_t>(rule.bx_slot) % depth_.size()] == offset;
    default: return false;
  }
}

}  // namespace skewless::unwind
