/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What a walk needs to know of the architecture that it runs on. */
#pragma once

#include <linux/types.h>

#if defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
#define SKL_ARM64 1
#define SKL_REGISTER_COUNT 32
#define SKL_REGISTER_BX 19 /* unused: no rule rests on it */
#define SKL_REGISTER_FP 29
#define SKL_REGISTER_LINK 30
#define SKL_REGISTER_SP 31
/* A bit for each register that a function need not preserve. */
#define SKL_SCRATCH_REGISTERS 0x7ffffU
/* In bytes from the first general register of a struct sigcontext. */
#define SKL_SIGCONTEXT_BX (19 * 8UL)
#define SKL_SIGCONTEXT_FP (29 * 8UL)
#define SKL_SIGCONTEXT_LINK (30 * 8UL)
#define SKL_SIGCONTEXT_SP (31 * 8UL)
#define SKL_SIGCONTEXT_PC (32 * 8UL)
#define SKL_RED_ZONE 0
/* Whether the saved frame pointer and return address may lie anywhere in a frame, rather than at its top. */
#define SKL_FRAME_RECORD_FLOATS 1
/* Pointer authentication signs a return address in the bits above the kernel's address space, of 36 to 52 bits. */
#ifdef __bpf__
#define skl_strip_signature(address) ((address)&settings.unsigned_bits)
#else
static inline __u64 skl_strip_signature(__u64 address) {
  register __u64 link __asm__("x30") = address;
  __asm__("hint #7" : "+r"(link)); /* XPACLRI, which does nothing on a CPU that signs nothing */
  return link;
}
#endif
#else
#define SKL_ARM64 0
#define SKL_REGISTER_COUNT 16
#define SKL_REGISTER_BX 3
#define SKL_REGISTER_LINK 5
#define SKL_REGISTER_FP 6
#define SKL_REGISTER_SP 7
#define SKL_SCRATCH_REGISTERS 0xf37U
#define SKL_SIGCONTEXT_LINK (8 * 8UL)
#define SKL_SIGCONTEXT_FP (10 * 8UL)
#define SKL_SIGCONTEXT_BX (11 * 8UL)
#define SKL_SIGCONTEXT_SP (15 * 8UL)
#define SKL_SIGCONTEXT_PC (16 * 8UL)
#define SKL_RED_ZONE 128
#define SKL_FRAME_RECORD_FLOATS 0
#define skl_strip_signature(address) (address)
#endif

#define SKL_MAX_FRAMES 1024

struct skl_registers {
  __u64 pc;
  __u64 by_dwarf_number[SKL_REGISTER_COUNT];
};

/* What is known of a frame above the sampled one. */
struct skl_frame {
  __u64 pc;
  __u64 sp;
  __u64 fp;
  __u64 bx;
  __u64 link;              /* only if interrupted */
  __u32 interrupted;       /* pc is the next instruction to run, not a return address */
  __u32 sp_is_lower_bound; /* after a step by frame pointer, where the frame record floats; or in a search */
};

static inline __attribute__((always_inline)) void skl_first_frame(const struct skl_registers* registers,
                                                                  struct skl_frame* frame) {
  frame->pc = registers->pc;
  frame->sp = registers->by_dwarf_number[SKL_REGISTER_SP];
  frame->fp = registers->by_dwarf_number[SKL_REGISTER_FP];
  frame->bx = registers->by_dwarf_number[SKL_REGISTER_BX];
  frame->link = registers->by_dwarf_number[SKL_REGISTER_LINK];
  frame->interrupted = 1;
  frame->sp_is_lower_bound = 0;
}
