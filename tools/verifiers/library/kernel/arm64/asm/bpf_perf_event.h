/* The verifier is compiled for x86-64. Of all that differs on arm64, it checks only the size of these registers, with
 * which the context of a perf event begins. A probe's context keeps x86-64's size, which is the smaller. */
#pragma once

#include <asm/ptrace.h>

typedef struct {
  __u64 regs[31], sp, pc, pstate;
} bpf_user_pt_regs_t;
