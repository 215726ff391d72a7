#include "core/unwind/frame_state.h"

#include <dwarf.h>

#include "core/unwind/cursor.h"
#include "core/unwind/rule.h"

namespace skewless::unwind {
namespace {

using namespace std::string_view_literals;

// Linkers describe every 16-byte stub at once: rsp + 8 + ((rip & 15) >= N) * 8, where N is just past the stub's push.
skl_rule plt_rule(std::string_view expression, SavedAt saved) {
  constexpr auto kBefore = "\x77\x08\x80\x00\x3f\x1a"sv;
  constexpr auto kAfter = "\x2a\x33\x24\x22"sv;
  if (expression.size() == kBefore.size() + 1 + kAfter.size() && expression.starts_with(kBefore) &&
      expression.ends_with(kAfter)) {
    const int pushed_from = static_cast<std::uint8_t>(expression[kBefore.size()]) - DW_OP_lit0;
    if (pushed_from >= 0 && pushed_from < 16) return make_rule(SKL_RULE_PLT, pushed_from, saved);
  }
  return make_rule(SKL_RULE_UNSUPPORTED);
}

skl_rule rule_for_expression(const FrameState& state, const Machine& machine, SavedAt saved) {
  if (machine.is_arm64) return make_rule(SKL_RULE_UNSUPPORTED);
  Cursor cursor(state.cfa_expression);
  const std::uint64_t base = cursor.byte() - std::uint64_t{DW_OP_breg0};
  const std::int64_t offset = cursor.sleb();
  if (base == machine.fp && cursor.rest() == "\x06"sv && state.fp.kind == Place::at_frame_pointer)
    return make_rule(SKL_RULE_DEREF_FP, offset, saved);

  // OpenSSL's: *(REGISTER + N) + M, and *(rsp + N + REGISTER * 8) + M.
  constexpr auto kTimes8Plus = "\x00\x38\x1e\x22"sv;
  skl_rule_kind kind = base == machine.sp ? SKL_RULE_DEREF_SP : SKL_RULE_DEREF_REGISTER;
  std::uint64_t named = base;
  if (base == machine.sp && !cursor.empty() && cursor.rest().substr(1).starts_with(kTimes8Plus)) {
    kind = SKL_RULE_DEREF_INDEXED;
    named = cursor.byte() - std::uint64_t{DW_OP_breg0};
    cursor.take(kTimes8Plus.size());
  }
  if (named < machine.general_registers && cursor.byte() == DW_OP_deref) {
    const std::uint64_t depth = cursor.empty() ? 0 : cursor.byte() == DW_OP_plus_uconst ? cursor.uleb() : 1;
    if (kind != SKL_RULE_DEREF_SP) saved.bx = static_cast<std::int64_t>(named) * 8;
    if (cursor.empty() && !cursor.failed())
      return make_deref_rule(kind, offset, static_cast<std::int64_t>(depth), saved);
  }
  return plt_rule(state.cfa_expression, saved);
}

}  // namespace

Place place_of_expression(std::string_view expression, const Machine& machine) {
  Cursor cursor(expression);
  const bool at_fp = cursor.byte() == DW_OP_breg0 + machine.fp && cursor.sleb() == 0 && cursor.empty();
  return {at_fp ? Place::at_frame_pointer : Place::elsewhere};
}

skl_rule rule_for(const FrameState& state, const Machine& machine) {
  if (state.ra.kind == Place::undefined) return make_rule(SKL_RULE_END);
  const bool ra_in_link = state.ra.kind == Place::in_register
                              ? static_cast<std::uint64_t>(state.ra.number) == machine.link
                              : state.ra.kind == Place::unchanged && machine.is_arm64;
  const bool ra_on_stack = state.ra.kind == Place::at_cfa_offset && state.ra.number != 0;
  // longjmp and setcontext load a stack pointer that is not the CFA.
  if ((!ra_in_link && !ra_on_stack) || state.sp.kind > Place::undefined) return make_rule(SKL_RULE_UNSUPPORTED);

  const auto offset_of = [](Place place) { return place.kind == Place::at_cfa_offset ? place.number : 0; };
  SavedAt saved{offset_of(state.ra), offset_of(state.fp), offset_of(state.bx)};
  if (!state.cfa_expression.empty()) return rule_for_expression(state, machine, saved);
  if (state.cfa_register == machine.sp) return make_rule(SKL_RULE_SP, state.cfa_offset, saved);
  if (state.cfa_register == machine.fp) return make_rule(SKL_RULE_FP, state.cfa_offset, saved);
  if (state.cfa_register >= machine.general_registers) return make_rule(SKL_RULE_UNSUPPORTED);
  if (state.cfa_register == machine.bx) return make_rule(SKL_RULE_BX, state.cfa_offset, saved);
  saved.bx = static_cast<std::int64_t>(state.cfa_register) * 8;
  if (state.fp.kind == Place::at_frame_pointer) saved.fp = SKL_SLOT_AT_FP * 8;
  return make_rule(SKL_RULE_REGISTER, state.cfa_offset, saved);
}

skl_rule signal_rule(const Machine& machine) {
  constexpr std::int64_t kX86Registers = 40;               // in a ucontext
  constexpr std::int64_t kArm64Registers = 128 + 176 + 8;  // past a siginfo, in a ucontext, past the fault address
  return make_rule(SKL_RULE_SIGNAL, machine.is_arm64 ? kArm64Registers : kX86Registers);
}

}  // namespace skewless::unwind
