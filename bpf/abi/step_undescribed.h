/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The rule for a frame in code that has no unwind information. Part of step.h.
 *
 * Such code is left by its frame pointer. But a prologue, an epilogue, a stub or a small function runs with the frame
 * pointer of its caller, and following that would skip the caller. The instructions ahead tell which it is. */
#pragma once

#include "abi/code_scan.h"

SKL_INLINE bool skl_is_undescribed(struct skl_rule rule) {
  return rule.kind == SKL_RULE_NO_INFO || rule.kind == SKL_RULE_OTHER_STACK || rule.kind == SKL_RULE_JIT;
}

SKL_INLINE void skl_begin_scan(struct skl_scan* scan, __u64 pc) {
  scan->at = pc;
  scan->loop_end = ~0ULL;
  scan->start = scan->has_called = scan->has_used_fp = 0;
  scan->popped = 0;
}

/* Takes one instruction. Returns an skl_scan_end. */
SKL_INLINE int skl_scan_one(struct skl_memory* memory, struct skl_scan* scan) {
  enum { PAGE_BYTES = 4096 };
  if (scan->at - scan->start > SKL_SCAN_BYTES - SKL_LONGEST_INSTRUCTION) {
    scan->start = scan->at;
    if (!skl_read_code(memory, scan->code, SKL_SCAN_BYTES, scan->start)) {
      scan->start = (scan->at | (PAGE_BYTES - 1)) + 1 - SKL_SCAN_BYTES;
      if (scan->start >= scan->at || !skl_read_code(memory, scan->code, SKL_SCAN_BYTES, scan->start))
        return SKL_SCAN_UNKNOWN;
    }
  }
  return SKL_ARM64 ? skl_scan_arm64(scan) : skl_scan_x86(scan);
}

/* Where the code before an address cannot be read, it may be a call. */
SKL_GLOBAL int skl_holds_return_address(struct skl_memory* memory, __u64 slot) {
  __u64 address, before;
  return memory && skl_read_word(memory, slot, &address) && skl_is_code(memory, address - 1) &&
         (!skl_read_code(memory, &before, sizeof before, address - sizeof before) || skl_ends_with_call(before));
}

SKL_INLINE bool skl_may_lack_frame(const struct skl_frame* frame, struct skl_rule rule) {
  return frame->interrupted || (!SKL_ARM64 && rule.kind == SKL_RULE_NO_INFO);
}

/* Whether the epilogue pops a record above the one at the frame pointer, of which that is a copy. A .NET method that
 * has been replaced on the stack has one, with a return address into its former code. */
SKL_INLINE bool skl_pops_other_record(struct skl_memory* memory, const struct skl_frame* frame, __u64 popped) {
  __u64 copy, original;
  return frame->fp - frame->sp < popped && skl_read_word(memory, frame->fp, &copy) &&
         skl_read_word(memory, frame->sp + popped, &original) && copy == original &&
         skl_holds_return_address(memory, frame->sp + popped + 8);
}

/* Replaces `rule` if the frame pointer is not the frame's own. The scan has ended, or taken SKL_MOST_SCANNED. */
SKL_INLINE bool skl_correct_rule(struct skl_memory* memory, const struct skl_frame* frame, const struct skl_scan* scan,
                                 int end, struct skl_rule* rule) {
  enum { MOST_POPPED = 0xfff0 };
  if (end == SKL_SCAN_HAS_FRAME || (scan->has_used_fp && end != SKL_SCAN_POPS_FP)) return false;
  const __u64 popped = (__u64)scan->popped;
  struct skl_rule found = {.kind = SKL_RULE_UNPROVED};
  if (SKL_ARM64) {
    if (end <= SKL_SCAN_UNKNOWN) return false;
    found.kind = SKL_RULE_LINK;
  } else if (end <= SKL_SCAN_UNKNOWN) {
    __u64 top;
    if (!frame->interrupted || !skl_read_word(memory, frame->sp, &top) ||
        !skl_holds_return_address(memory, frame->sp + (top == frame->fp ? 8 : 0)))
      return false;
  } else if (end == SKL_SCAN_POPS_FP) {
    if (popped >= MOST_POPPED || !skl_pops_other_record(memory, frame, popped)) return false;
    found.kind = SKL_RULE_SP;
    found.fp_slot = -2;
    found.ra_slot = -1;
    found.cfa_offset = (__u16)(popped + 16);
  } else {
    /* A call may not return, or may pop its arguments. Code that makes one has seldom nothing on the stack. */
    const bool has_called = scan->has_called || !frame->interrupted, returns = end == SKL_SCAN_RETURNS;
    if (popped >= MOST_POPPED || popped % 8 || (has_called && !returns && !popped)) return false;
    if ((returns && !has_called) ||
        (frame->fp - frame->sp >= popped && skl_holds_return_address(memory, frame->sp + popped))) {
      found.kind = SKL_RULE_SP;
      found.ra_slot = -1;
      found.cfa_offset = (__u16)(popped + 8);
    } else if (has_called || end == SKL_SCAN_JUMPS) {
      return false;
    }
  }
  *rule = found;
  return true;
}
