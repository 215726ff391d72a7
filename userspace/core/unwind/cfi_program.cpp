#include "core/unwind/cfi_program.h"

#include <dwarf.h>

namespace skewless::unwind {

CfiProgram::CfiProgram(const Cfi& cfi, const Machine& machine) : cfi_(cfi), machine_(machine) {}

// A large program has a million rows, and its first samples wait for them.
[[gnu::flatten]] std::span<const Row> CfiProgram::rows_of(const Fde& fde) {
  begin(fde.cie);
  rows_.clear();
  if (cie_->is_signal_frame) return rows_ = {{fde.start, signal_rule(machine_)}};
  Cursor code(cfi_.instructions(fde));
  if (!cie_is_sound_) code.fail();
  ElfAddress address = fde.start;
  while (!code.empty()) {
    const std::uint64_t advance = execute(code) * cie_->code_alignment;
    if (advance == 0) continue;
    rows_.push_back({address, rule_for(state_, machine_)});
    if (advance >= fde.end() - address) return rows_;
    address += advance;
    if (rows_.size() == kMostRowsInFunction) code.fail();
  }
  rows_.push_back({address, code.failed() ? make_rule(SKL_RULE_UNSUPPORTED) : rule_for(state_, machine_)});
  return rows_;
}

void CfiProgram::begin(std::uint32_t cie) {
  if (cie_ != &cfi_.cies[cie]) {
    cie_ = &cfi_.cies[cie];
    initial_ = state_ = {};
    Cursor code(cie_->instructions);
    while (!code.empty()) execute(code);
    cie_is_sound_ = !code.failed();
    initial_ = state_;
    // Some of arm64's assembly keeps its return address in another register throughout.
    if (machine_.is_arm64 && initial_.ra.kind == Place::unchanged && cie_->return_register != machine_.link)
      initial_.ra = {Place::in_register, static_cast<std::int64_t>(cie_->return_register)};
  }
  state_ = initial_;
  remembered_.clear();
}

std::uint64_t CfiProgram::execute(Cursor& code) {
  const std::uint8_t opcode = code.byte();
  const std::uint8_t operand = opcode & 0x3f;
  const auto signed_factor = [&] { return static_cast<std::uint64_t>(code.sleb()); };
  const auto define_cfa_register = [&] {
    state_.cfa_register = code.uleb();
    state_.cfa_expression = {};
  };
  switch (opcode & 0xc0) {
    case DW_CFA_advance_loc: return operand;
    case DW_CFA_offset: set_place(operand, {Place::at_cfa_offset, scaled(code.uleb())}); return 0;
    case DW_CFA_restore: restore_place(operand); return 0;
    default: break;
  }
  switch (opcode) {
    case DW_CFA_advance_loc1: return code.byte();
    case DW_CFA_advance_loc2: return code.fixed<std::uint16_t>();
    case DW_CFA_advance_loc4: return code.fixed<std::uint32_t>();
    case DW_CFA_def_cfa: define_cfa_register(); [[fallthrough]];
    case DW_CFA_def_cfa_offset: state_.cfa_offset = static_cast<std::int64_t>(code.uleb()); return 0;
    case DW_CFA_def_cfa_sf: define_cfa_register(); [[fallthrough]];
    case DW_CFA_def_cfa_offset_sf: state_.cfa_offset = scaled(signed_factor()); return 0;
    case DW_CFA_def_cfa_register: define_cfa_register(); return 0;
    case DW_CFA_def_cfa_expression: state_.cfa_expression = code.take(code.uleb()); return 0;
    case DW_CFA_remember_state:
      if (remembered_.size() == kMostRememberedStates) code.fail();
      remembered_.push_back(state_);
      return 0;
    case DW_CFA_restore_state:
      if (remembered_.empty()) {
        code.fail();
        return 0;
      }
      state_ = remembered_.back();
      remembered_.pop_back();
      return 0;
    case DW_CFA_GNU_args_size: code.uleb(); return 0;
    // The step strips the signature from every return address, so it need not know which are signed.
    case DW_CFA_AARCH64_negate_ra_state:
    case DW_CFA_nop: return 0;
    default: break;
  }

  const std::uint64_t target = code.uleb();
  switch (opcode) {
    case DW_CFA_offset_extended: set_place(target, {Place::at_cfa_offset, scaled(code.uleb())}); break;
    case DW_CFA_offset_extended_sf: set_place(target, {Place::at_cfa_offset, scaled(signed_factor())}); break;
    case DW_CFA_GNU_negative_offset_extended: set_place(target, {Place::at_cfa_offset, scaled(-code.uleb())}); break;
    case DW_CFA_restore_extended: restore_place(target); break;
    case DW_CFA_undefined: set_place(target, {Place::undefined}); break;
    case DW_CFA_same_value: set_place(target, {Place::unchanged}); break;
    case DW_CFA_register: set_place(target, {Place::in_register, static_cast<std::int64_t>(code.uleb())}); break;
    case DW_CFA_expression: set_place(target, place_of_expression(code.take(code.uleb()), machine_)); break;
    case DW_CFA_val_expression:
      code.take(code.uleb());
      set_place(target, {Place::elsewhere});
      break;
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf: {
      const bool is_the_cfa = code.uleb() == 0 && target == machine_.sp;
      set_place(target, {is_the_cfa ? Place::unchanged : Place::elsewhere});
      break;
    }
    default: code.fail();
  }
  return 0;
}

Place* CfiProgram::place_in(FrameState& state, std::uint64_t dwarf_register) const {
  if (dwarf_register == cie_->return_register) return &state.ra;
  if (dwarf_register == machine_.fp) return &state.fp;
  if (dwarf_register == machine_.bx) return &state.bx;
  return dwarf_register == machine_.sp ? &state.sp : nullptr;
}

void CfiProgram::set_place(std::uint64_t dwarf_register, Place place) {
  if (Place* followed = place_in(state_, dwarf_register)) *followed = place;
}

void CfiProgram::restore_place(std::uint64_t dwarf_register) {
  if (const Place* initial = place_in(initial_, dwarf_register)) set_place(dwarf_register, *initial);
}

// Multiplies without a sign, where damaged input wraps instead of overflowing.
std::int64_t CfiProgram::scaled(std::uint64_t factor) const {
  return static_cast<std::int64_t>(factor * static_cast<std::uint64_t>(cie_->data_alignment));
}

}  // namespace skewless::unwind
