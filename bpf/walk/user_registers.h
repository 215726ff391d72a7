/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The registers that the running task had when it last left user mode. */
#pragma once

#include "state.h"

static __always_inline const struct saved_registers* user_registers(struct task_struct* task) {
  return (const struct saved_registers*)bpf_task_pt_regs(task);
}

static __always_inline void load_first_frame(struct skl_frame* frame, const struct saved_registers* saved) {
#if SKL_ARM64
  *frame = (struct skl_frame){
      .sp = saved->regs[SKL_REGISTER_SP], .fp = saved->regs[SKL_REGISTER_FP], .link = saved->regs[SKL_REGISTER_LINK]};
#else
  *frame = (struct skl_frame){.sp = saved->sp, .fp = saved->bp, .bx = saved->bx, .link = saved->di};
#endif
  frame->pc = saved->pc;
  frame->interrupted = 1;
}

__noinline int load_registers(struct skl_registers* registers) {
  if (!registers) return 0;
  const struct saved_registers* saved = user_registers(bpf_get_current_task_btf());
  __u64* to = registers->by_dwarf_number;
  registers->pc = saved->pc;
#if SKL_ARM64
  bpf_probe_read_kernel(to, sizeof saved->regs, saved->regs);
#else
  to[0] = saved->ax, to[1] = saved->dx, to[2] = saved->cx, to[3] = saved->bx;
  to[4] = saved->si, to[5] = saved->di, to[6] = saved->bp, to[7] = saved->sp;
  to[8] = saved->r8, to[9] = saved->r9, to[10] = saved->r10, to[11] = saved->r11;
  to[12] = saved->r12, to[13] = saved->r13, to[14] = saved->r14, to[15] = saved->r15;
#endif
  return 0;
}
