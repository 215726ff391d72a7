/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Unwind rules, and the tables that give one for each offset in a file. */
#pragma once

#include "abi/inline.h"

/* How to find the canonical frame address (CFA), which is the caller's stack pointer. */
enum skl_rule_kind {
  SKL_RULE_NO_INFO = 0, /* frame pointers take over */
  SKL_RULE_SP,          /* sp + cfa_offset */
  SKL_RULE_FP,          /* fp + cfa_offset */
  SKL_RULE_BX,          /* rbx + cfa_offset: the dynamic linker's resolver */
  SKL_RULE_REGISTER,    /* DWARF register bx_slot + cfa_offset; only where skl_sees_registers */
  SKL_RULE_DEREF_FP,    /* *(fp + cfa_offset), the caller's fp at *fp: a realigned stack */
  SKL_RULE_DEREF_SP,    /* *(sp + cfa_offset) + 8 * ra_slot; the return address is just below that */
  SKL_RULE_PLT,         /* sp + 8, and 8 more once pc % 16 reaches cfa_offset */
  SKL_RULE_SIGNAL,      /* a sigcontext's registers lie at sp + cfa_offset */
  SKL_RULE_END,         /* an outermost frame; with an ra_slot only if it is returned to, and otherwise as SP */
  SKL_RULE_UNSUPPORTED,
  SKL_RULE_WIDE_SP,        /* as SP and FP, but slots count from SKL_WIDE_SLOT_BIAS bytes below that register: */
  SKL_RULE_WIDE_FP,        /*   arm64 saves registers at the bottom of a frame, however large */
  SKL_RULE_OTHER_STACK,    /* as FP, but the caller may be on another stack, and a null fp is a base: Go, Erlang */
  SKL_RULE_CLONE,          /* sp + 8, but outermost in the new thread, where the system call gave 0 */
  SKL_RULE_DEREF_REGISTER, /* as DEREF_SP, from the DWARF register bx_slot; only where skl_sees_registers */
  SKL_RULE_DEREF_INDEXED,  /* likewise, from sp + 8 * that register */
  SKL_RULE_LUAJIT,         /* the interpreter's frame lies somewhere above sp + cfa_offset: see step_luajit.h */
  SKL_RULE_GOROUTINE,      /* the saved sp + 8 * ra_slot, or with no ra_slot the saved sp and pc: see step_go.h. The
                              running g is at the thread pointer + cfa_offset, and its m has curg in word fp_slot */
  SKL_RULE_CGO_CALL,       /* 8 * ra_slot above the sp that asmcgocall describes at sp + cfa_offset */
  SKL_RULE_JIT,            /* a search for the return address gives the rule: see step_jit.h */
  /* In no table, but from step_undescribed.h: */
  SKL_RULE_LINK,     /* the caller is in the link register, and its sp is unknown */
  SKL_RULE_UNPROVED, /* the frame pointer may be the caller's */
};

#define SKL_WIDE_SLOT_BIAS 16
/* As the fp_slot of SKL_RULE_REGISTER: the caller's fp is at *fp. */
#define SKL_SLOT_AT_FP 1

/* For SKL_RULE_JIT: the unit of bx_slot, its limit, and an ra_slot that says that each page of code may begin with a
 * shim that calls the rest, as up to CPython 3.14. */
#define SKL_JIT_WORDS_UNIT 16
#define SKL_JIT_MOST_WORDS 256
#define SKL_JIT_HAS_SHIM (-1)

/* A slot counts 8-byte words from the CFA to a saved register. Slot 0 means that the register was not saved: it keeps
 * its value, and the return address is in the link register (on x86-64 rdi, where vfork keeps it). */
struct skl_rule {
  __u64 kind : 5;
  __s64 bx_slot : 6;
  __s64 fp_slot : 14;
  __s64 ra_slot : 13;
  __s64 cfa_offset : 26; /* bytes */
};

/* Whether the caller's frame may lie on another stack, of which a copy of this one has nothing. */
SKL_INLINE bool skl_may_leave_stack(struct skl_rule rule) {
  return rule.kind == SKL_RULE_OTHER_STACK || rule.kind == SKL_RULE_GOROUTINE || rule.kind == SKL_RULE_CGO_CALL;
}

/* A table is an array of 32-bit words: an index, then rows.
 *
 * The file's executable bytes are cut into blocks. Word b of the index is the position, in words from the start of the
 * table, of block b's first row; one more word ends the last block. A row holds the offset in its block at which it
 * begins, in the top bits, and a rule's number in the rest. Rows are sorted. The row before a block's first covers the
 * start of that block, so the table's first row begins at offset 0 of block 0.
 *
 * A lookup touches one line of the index and about two of rows, whatever the size of the file. */
#define SKL_BLOCK_BITS 10
#define SKL_ROW_RULE_BITS (32 - SKL_BLOCK_BITS)
#define SKL_ROW_RULE_MASK ((1U << SKL_ROW_RULE_BITS) - 1)

/* Rules are numbered across all tables. Number 0 is SKL_RULE_NO_INFO, and number 1 SKL_RULE_UNSUPPORTED. */
#define SKL_MAX_RULES 32768
