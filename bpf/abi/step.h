/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* One step from a frame to its caller. The BPF programs and the collector compile this same code.
 *
 * Before including it, define
 *   struct skl_memory;
 *   bool skl_read_word(struct skl_memory* memory, __u64 address, __u64* word);
 *   bool skl_read_live(struct skl_memory* memory, __u64 address, __u64* word);   off the stack, as it was sampled
 *   bool skl_read_code(struct skl_memory* memory, void* to, __u32 bytes, __u64 address);
 *   bool skl_is_code(struct skl_memory* memory, __u64 address);
 *   __u64 skl_thread_pointer(struct skl_memory* memory);
 * and, if they have only a copy of the stack, SKL_READS_COPY.
 */
#pragma once

#include "abi/inline.h"
#include "abi/registers.h"
#include "abi/stack_end.h"
#include "abi/table.h"

/* A frame pointer further up than this is taken for an ordinary value in that register. */
#define SKL_LARGEST_UNDESCRIBED_FRAME (1 << 20)

/* From skl_step: the frame has not been left yet, so the next step is for the same one, and must not record it again.
 */
#define SKL_STEP_AGAIN ((enum skl_stack_end)127)

/* A call can be a function's last instruction, so its return address may lie in the next function. */
SKL_INLINE __u64 skl_lookup_pc(const struct skl_frame* frame) { return frame->interrupted ? frame->pc : frame->pc - 1; }

SKL_INLINE __u64 skl_slot_address(__u64 cfa, __s64 slot) { return cfa + (__u64)slot * 8; }

SKL_INLINE enum skl_stack_end skl_return_to(struct skl_frame* frame, __u64 return_address, __u64 cfa) {
  /* Only a frame that was interrupted can be without stack space of its own. */
  if (cfa < frame->sp + !frame->interrupted) return SKL_END_BAD_FRAME;
  frame->pc = skl_strip_signature(return_address);
  frame->sp = cfa;
  frame->interrupted = 0;
  return SKL_WALK_GOES_ON;
}

/* Restores what the rule says was saved. Slots are read upwards, so that a window on the stack only moves one way. */
SKL_INLINE enum skl_stack_end skl_restore(struct skl_memory* memory, struct skl_frame* frame, struct skl_rule rule,
                                          __u64 slots, __u64 cfa) {
  __u64 return_address = frame->link;
  /* An epilogue's CFI may still list a register that it has popped. Beyond the red zone, its slot may have been
   * written over since. */
  const __u64 bx_at = skl_slot_address(slots, rule.bx_slot);
  const __u64 fp_at = skl_slot_address(slots, rule.fp_slot);
  if (rule.bx_slot && bx_at >= frame->sp - SKL_RED_ZONE && !skl_read_word(memory, bx_at, &frame->bx))
    return SKL_END_UNREADABLE_STACK;
  if (rule.fp_slot && fp_at >= frame->sp - SKL_RED_ZONE && !skl_read_word(memory, fp_at, &frame->fp))
    return SKL_END_UNREADABLE_STACK;
  if (rule.ra_slot) {
    if (!skl_read_word(memory, skl_slot_address(slots, rule.ra_slot), &return_address)) return SKL_END_UNREADABLE_STACK;
  } else if (!frame->interrupted) {
    return SKL_END_UNSUPPORTED_RULE;
  }
  return skl_return_to(frame, return_address, cfa);
}

SKL_INLINE enum skl_stack_end skl_follow_frame_pointer(struct skl_memory* memory, struct skl_frame* frame) {
  const __u64 record = frame->fp;
  __u64 return_address;
  if (record - frame->sp > SKL_LARGEST_UNDESCRIBED_FRAME || record % 8) return SKL_END_NO_UNWIND_INFO;
  if (!skl_read_word(memory, record, &frame->fp) || !skl_read_word(memory, record + 8, &return_address))
    return SKL_END_UNREADABLE_STACK;
  frame->sp_is_lower_bound = SKL_FRAME_RECORD_FLOATS;
  return skl_return_to(frame, return_address, record + 16);
}

SKL_INLINE enum skl_stack_end skl_leave_signal_frame(struct skl_memory* memory, struct skl_frame* frame, __u64 saved) {
  /* The interrupted code may be on another stack, so sp need not rise. */
  if (!skl_read_word(memory, saved + SKL_SIGCONTEXT_LINK, &frame->link) ||
      !skl_read_word(memory, saved + SKL_SIGCONTEXT_FP, &frame->fp) ||
      !skl_read_word(memory, saved + SKL_SIGCONTEXT_BX, &frame->bx) ||
      !skl_read_word(memory, saved + SKL_SIGCONTEXT_SP, &frame->sp) ||
      !skl_read_word(memory, saved + SKL_SIGCONTEXT_PC, &frame->pc))
    return SKL_END_UNREADABLE_STACK;
  frame->interrupted = 1;
  frame->sp_is_lower_bound = 0;
  return SKL_WALK_GOES_ON;
}

#include "abi/step_go.h"
#include "abi/step_jit.h"
#include "abi/step_luajit.h"
#include "abi/step_undescribed.h"

/* Whether the sampled registers are those of a frame that has `depth` frames below it. Assembly that keeps its frame in
 * a scratch register calls only subroutines that leave that register alone. */
SKL_INLINE bool skl_sees_registers(const struct skl_frame* frame, __u64 depth) {
  return depth == 0 || (depth == 1 && !frame->interrupted && !SKL_ARM64);
}

/* Whether it needs the sampled registers, or skl_is_undescribed. */
SKL_INLINE bool skl_needs_more(struct skl_rule rule) {
  const unsigned kinds = 1 << SKL_RULE_REGISTER | 1 << SKL_RULE_CLONE | 1 << SKL_RULE_DEREF_REGISTER |
                         1 << SKL_RULE_DEREF_INDEXED | 1 << SKL_RULE_NO_INFO | 1 << SKL_RULE_OTHER_STACK |
                         1 << SKL_RULE_JIT;
  return (kinds >> rule.kind & 1) != 0;
}

/* Takes the register that a rule names in place of a slot for rbx. */
SKL_INLINE bool skl_take_register(const struct skl_frame* frame, struct skl_rule* rule,
                                  const struct skl_registers* sampled, __u64* value) {
  const __u64 name = (__u64)rule->bx_slot & (SKL_REGISTER_COUNT - 1);
  if (!sampled || (!frame->interrupted && !(SKL_SCRATCH_REGISTERS >> name & 1))) return false;
  *value = sampled->by_dwarf_number[name];
  rule->bx_slot = 0;
  return true;
}

/* These stand apart, so that the search for a common kind is no longer for them. */
SKL_INLINE enum skl_stack_end skl_step_seldom(struct skl_memory* memory, struct skl_frame* frame,
                                              struct skl_rule rule) {
  unsigned kind = rule.kind;
  SKL_OPAQUE(kind);
  if (!SKL_ARM64 && kind == SKL_RULE_GOROUTINE) return skl_resume_goroutine(memory, frame, rule);
  if (!SKL_ARM64 && kind == SKL_RULE_CGO_CALL) return skl_leave_cgo_call(memory, frame, rule);
  if (!SKL_ARM64 || kind != SKL_RULE_LINK)
    return kind == SKL_RULE_UNPROVED ? SKL_END_NO_UNWIND_INFO : SKL_END_UNSUPPORTED_RULE;
  frame->sp_is_lower_bound = 1;
  return skl_return_to(frame, frame->link, frame->sp);
}

/* Makes `frame` its caller and returns SKL_WALK_GOES_ON, or says why the stack ends. After a failure `frame` is
 * spoilt. `sampled` holds all registers where skl_sees_registers, and is null elsewhere. */
SKL_INLINE enum skl_stack_end skl_step(struct skl_memory* memory, struct skl_frame* frame, struct skl_rule rule,
                                       const struct skl_registers* sampled) {
  const __u64 offset = (__u64)(__s64)rule.cfa_offset;
  __u64 cfa = frame->sp + offset;
  /* Makes the compiler test this pointer, and not what it was chosen by, which older verifiers cannot connect. */
  SKL_OPAQUE(sampled);
  switch (rule.kind) {
    case SKL_RULE_SP:
      /* Where the frame record may lie anywhere in a frame, it is the only sure way to the CFA. */
      if (SKL_FRAME_RECORD_FLOATS && frame->sp_is_lower_bound) {
        if (!rule.fp_slot) return SKL_END_NO_UNWIND_INFO;
        cfa = skl_slot_address(frame->fp, -rule.fp_slot);
      }
      break;
    case SKL_RULE_OTHER_STACK:
      if (frame->fp == 0 && !frame->interrupted) return SKL_END_COMPLETE;
      frame->sp = frame->fp;
      cfa = frame->fp + offset;
      break;
    case SKL_RULE_WIDE_FP:
    case SKL_RULE_FP: cfa = frame->fp + offset; break;
    case SKL_RULE_WIDE_SP: break;
    case SKL_RULE_CLONE:
      if (sampled && frame->interrupted && sampled->by_dwarf_number[0] == 0) return SKL_END_COMPLETE;
      break;
    case SKL_RULE_BX: cfa = frame->bx + offset; break;
    case SKL_RULE_REGISTER:
      if (!skl_take_register(frame, &rule, sampled, &cfa)) return SKL_END_UNSUPPORTED_RULE;
      cfa += offset;
      if (rule.fp_slot == SKL_SLOT_AT_FP) {
        /* GCC's CFI goes on saying so once fp is restored, and may then point anywhere. */
        __u64 saved_fp;
        if (frame->fp - frame->sp < cfa - frame->sp && skl_read_word(memory, frame->fp, &saved_fp))
          frame->fp = saved_fp;
        rule.fp_slot = 0;
      }
      break;
    case SKL_RULE_DEREF_FP:
      if (!skl_read_word(memory, frame->fp + offset, &cfa) || !skl_read_word(memory, frame->fp, &frame->fp))
        return SKL_END_UNREADABLE_STACK;
      break;
    case SKL_RULE_DEREF_REGISTER:
    case SKL_RULE_DEREF_INDEXED: {
      __u64 value;
      if (!skl_take_register(frame, &rule, sampled, &value)) return SKL_END_UNSUPPORTED_RULE;
      cfa = rule.kind == SKL_RULE_DEREF_INDEXED ? cfa + value * 8 : value + offset;
    }
      __attribute__((fallthrough));
    case SKL_RULE_DEREF_SP:
      if (!skl_read_word(memory, cfa, &cfa)) return SKL_END_UNREADABLE_STACK;
      cfa = skl_slot_address(cfa, rule.ra_slot);
      rule.ra_slot = -1;
      break;
    case SKL_RULE_LUAJIT: /* Tries one place. The walk's own loop repeats this. */
      if (SKL_ARM64) return SKL_END_UNSUPPORTED_RULE;
      cfa = (cfa + 15) & ~15ULL;
      if (!skl_is_luajit_frame(memory, cfa)) return skl_search_on(frame);
      cfa += SKL_LUAJIT_FRAME_BYTES;
      rule = (struct skl_rule){.kind = SKL_RULE_SP, .bx_slot = -3, .fp_slot = -2, .ra_slot = -1};
      break;
    case SKL_RULE_PLT: cfa = frame->sp + (frame->pc % 16 >= offset ? 16 : 8); break;
    case SKL_RULE_SIGNAL: return skl_leave_signal_frame(memory, frame, frame->sp + offset);
    case SKL_RULE_END:
      if (!rule.ra_slot || !frame->interrupted) return SKL_END_COMPLETE;
      break;
    case SKL_RULE_NO_INFO: return skl_follow_frame_pointer(memory, frame);
    default: return skl_step_seldom(memory, frame, rule);
  }
  frame->sp_is_lower_bound = 0;
  const int is_wide = rule.kind == SKL_RULE_WIDE_SP || rule.kind == SKL_RULE_WIDE_FP;
  return skl_restore(memory, frame, rule, is_wide ? cfa - offset - SKL_WIDE_SLOT_BIAS : cfa, cfa);
}
