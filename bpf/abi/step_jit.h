/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The frame of code from a JIT compiler that keeps no frame pointer, and describes nothing: YJIT, PHP's opcache, PCRE2
 * and CPython. Part of step.h.
 *
 * Such code is entered by an indirect call from a known range of the runtime's own code. The frame ends at the first
 * word that returns there. An SKL_RULE_JIT has the size of that range in cfa_offset, the first word to try in ra_slot,
 * and the number of words to try in bx_slot. The range begins at the mapping's table_base. */
#pragma once

#include "abi/code_scan.h"

#define SKL_JIT_SHIM_BYTES 48

enum skl_jit_word { SKL_JIT_OTHER_WORD, SKL_JIT_RETURN_ADDRESS, SKL_JIT_UNREADABLE };

/* The size of the callers' range, or 0 if the caller is a shim. A trace's frame has words that it never writes, and old
 * return addresses into the interpreter lie in them. The shim's has none. */
SKL_INLINE __u64 skl_jit_caller_bytes(struct skl_memory* memory, const struct skl_frame* frame, struct skl_rule rule) {
  enum { PUSH_RBP = 0x55, PUSH_R15 = 0x5741 };
  if (rule.ra_slot != SKL_JIT_HAS_SHIM) return (__u64)rule.cfa_offset;
  if (frame->pc % 4096 >= SKL_JIT_SHIM_BYTES) return 0;
  __u16 first;
  const bool is_shim = !skl_read_code(memory, &first, sizeof first, frame->pc & ~4095ULL) || (__u8)first == PUSH_RBP ||
                       first == PUSH_R15;
  return is_shim ? (__u64)rule.cfa_offset : 0;
}

SKL_INLINE __u64 skl_first_jit_slot(const struct skl_frame* frame, struct skl_rule rule) {
  return frame->sp + (rule.ra_slot == SKL_JIT_HAS_SHIM ? 0 : (__u64)rule.ra_slot * 8);
}

/* Returns an skl_jit_word. Where the code before an address cannot be read, it may be a call. */
SKL_GLOBAL int skl_try_jit_slot(struct skl_memory* memory, __u64 slot, __u64 callers, __u64 caller_bytes) {
  __u64 address, before;
  if (!memory || !skl_read_word(memory, slot, &address)) return SKL_JIT_UNREADABLE;
  if (caller_bytes ? address - callers >= caller_bytes : (address - sizeof before) % 4096 >= SKL_JIT_SHIM_BYTES)
    return SKL_JIT_OTHER_WORD;
  if (!skl_read_code(memory, &before, sizeof before, address - sizeof before)) return skl_is_code(memory, address);
  return caller_bytes ? skl_ends_with_indirect_call(before) : (before >> 24 & ~0xff00ULL) == 0xe8;
}

/* What takes the place of `rule`, once the search has ended at `slot`. Other compilers may share the process. */
SKL_INLINE struct skl_rule skl_found_jit_rule(const struct skl_frame* frame, struct skl_rule rule, __u64 slot,
                                              __u64 caller_bytes, int word) {
  struct skl_rule found = {.kind = SKL_RULE_NO_INFO};
  if (word != SKL_JIT_RETURN_ADDRESS) return found;
  const __u64 below = slot - frame->sp;
  found.ra_slot = -1;
  if (caller_bytes && frame->fp - frame->sp < below && frame->fp % 16 == 0) { /* it has been told to keep one */
    found.kind = SKL_RULE_FP;
    found.fp_slot = -2;
    found.cfa_offset = 16;
    return found;
  }
  found.kind = SKL_RULE_SP;
  found.cfa_offset = (__u16)(below + 8);
  if (caller_bytes && skl_slot_address(slot + 8, rule.fp_slot) >= frame->sp) found.fp_slot = rule.fp_slot;
  /* A part of a trace that needs the register pushes it first. The interpreter's own frame pointer would be near. */
  if (!caller_bytes && below && frame->fp - frame->sp > 4096) found.fp_slot = -2;
  return found;
}
