/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Crossing from the stack of a Go thread to that of the goroutine for which it works. Part of step.h.
 *
 * The offsets are those of the runtime's struct g, which its linker and cgo know too, on x86-64. */
#pragma once

enum { SKL_GO_STACK_TOP = 8, SKL_GO_THREAD = 48, SKL_GO_SAVED_SP = 56, SKL_GO_SAVED_PC = 64 };

/* The goroutine's stack may lie anywhere. Its next frame restores the frame pointer. */
SKL_INLINE enum skl_stack_end skl_return_in_goroutine(struct skl_memory* memory, struct skl_frame* frame, __u64 cfa) {
  if (!skl_read_word(memory, cfa - 8, &frame->pc)) return SKL_END_UNREADABLE_STACK;
  frame->sp = cfa;
  frame->interrupted = frame->sp_is_lower_bound = 0;
  return SKL_WALK_GOES_ON;
}

/* Goes where the thread's current goroutine saved its registers, as Go's own tracebacks do. */
SKL_INLINE enum skl_stack_end skl_resume_goroutine(struct skl_memory* memory, struct skl_frame* frame,
                                                   struct skl_rule rule) {
  enum { CALL = 0xe8, NEAR = 512 };
  __u64 g, sp, pc, call;
  if (!skl_read_live(memory, skl_thread_pointer(memory) + (__u64)(__s64)rule.cfa_offset, &g) ||
      !skl_read_live(memory, g + SKL_GO_THREAD, &g) || !skl_read_live(memory, skl_slot_address(g, rule.fp_slot), &g))
    return SKL_END_UNREADABLE_STACK;
  /* morestack does not return. Once it has given its goroutine up, it is the base of the scheduler's stack. */
  if (!g) return rule.ra_slot ? SKL_END_BAD_FRAME : SKL_END_COMPLETE;
  if (!skl_read_live(memory, g + SKL_GO_SAVED_SP, &sp)) return SKL_END_UNREADABLE_STACK;
  if (rule.ra_slot) return skl_return_in_goroutine(memory, frame, skl_slot_address(sp, rule.ra_slot));
  if (!skl_read_live(memory, g + SKL_GO_SAVED_PC, &pc) || !skl_read_live(memory, pc - 8, &call))
    return SKL_END_UNREADABLE_STACK;
  /* The scheduler may have chosen the next already, which did not call morestack. */
  const __u64 callee = pc + (__u64)((__s64)call >> 32);
  if (!sp || (__u8)(call >> 24) != CALL || callee - frame->pc + NEAR > 2ULL * NEAR) return SKL_END_COMPLETE;
  frame->pc = pc;
  frame->sp = sp;
  frame->interrupted = frame->sp_is_lower_bound = 0;
  return SKL_WALK_GOES_ON;
}

/* asmcgocall keeps its goroutine and how deep it was in that stack, which a callback may move. If it was on the
 * thread's stack already, it keeps null and its stack pointer. */
SKL_INLINE enum skl_stack_end skl_leave_cgo_call(struct skl_memory* memory, struct skl_frame* frame,
                                                 struct skl_rule rule) {
  const __u64 kept = frame->sp + (__u64)(__s64)rule.cfa_offset;
  __u64 depth, g, top = 0;
  if (!skl_read_word(memory, kept - 8, &depth) || !skl_read_word(memory, kept, &g) ||
      (g && !skl_read_live(memory, g + SKL_GO_STACK_TOP, &top)))
    return SKL_END_UNREADABLE_STACK;
  return skl_return_in_goroutine(memory, frame, skl_slot_address(g ? top - depth : depth, rule.ra_slot));
}
