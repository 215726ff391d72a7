/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Following machine code forwards from an address, until it shows whether the frame pointer is that function's own.
 *
 * A function has the same frame at an instruction however it came there, so any one way onwards will do. */
#pragma once

#include "abi/inline.h"

#define SKL_SCAN_BYTES 128
#define SKL_LONGEST_INSTRUCTION 16
#define SKL_MOST_SCANNED 64 /* instructions */

enum skl_scan_end {
  SKL_SCAN_GOES_ON,
  SKL_SCAN_UNKNOWN,
  SKL_SCAN_HAS_FRAME,
  SKL_SCAN_POPS_FP,
  /* On x86-64 the return address is then on top of the stack. On arm64 it has been in the link register all along. */
  SKL_SCAN_RETURNS,
  SKL_SCAN_MAKES_FRAME,
  SKL_SCAN_JUMPS, /* to a computed address: a tail call, unless it is a switch */
};

struct skl_scan {
  __u64 at;
  __u64 start;    /* of `code` */
  __u64 loop_end; /* the latest jump backwards. A branch to beyond it leaves the loop, and is taken. */
  __s64 popped;   /* bytes */
  __u32 has_called, has_used_fp;
  /* The x86-64 instruction that is being decoded. Its opcode is 0x0f if it is in any map but the first. */
  __s64 displacement, immediate;
  __u8 form, opcode, rex, is_16_bit, modrm, base;
  __u8 code[SKL_SCAN_BYTES + 8];
};

/* The next 1 or 4 bytes as a signed number. Any other count is only passed over. */
SKL_INLINE __s32 skl_scan_take(struct skl_scan* scan, __u64 bytes) {
  __u64 at = scan->at - scan->start;
  SKL_OPAQUE(at);
  __s32 value;
  __builtin_memcpy(&value, &scan->code[at % SKL_SCAN_BYTES], sizeof value);
  scan->at += bytes;
  return bytes == 1 ? (__s8)value : value;
}

SKL_INLINE int skl_scan_jump(struct skl_scan* scan, __s64 distance) {
  if (distance < 0) scan->loop_end = scan->at;
  scan->at += (__u64)distance;
  return SKL_SCAN_GOES_ON;
}

SKL_INLINE int skl_scan_branch(struct skl_scan* scan, __s64 distance) {
  if (scan->at + (__u64)distance < scan->loop_end) return SKL_SCAN_GOES_ON;
  scan->at += (__u64)distance;
  scan->loop_end = ~0ULL;
  return SKL_SCAN_GOES_ON;
}

/* What follows each opcode of the first two maps. b: a byte; w: two; z: two or four; v: two, four or eight; m: a ModRM
 * operand; B and Z: that, and then b or z; t: as B or Z for `test`, else as m; j and J: a branch's distance; p: it is a
 * prefix; e: an escape to another map; x: the scan ends there. Unless it is volatile, clang puts it where its BTF is
 * wrong. */
static const volatile char skl_x86_forms[] =
    "mmmmbzxxmmmmbzxe"
    "mmmmbzxxmmmmbzxx"
    "mmmmbzpxmmmmbzpx"
    "mmmmbzpxmmmmbzpx"
    "pppppppppppppppp"
    "................"
    "xxemppppzZbBxxxx"
    "jjjjjjjjjjjjjjjj"
    "BZxBmmmmmmmmmmmx"
    "..........x.xx.."
    "xxxx....bz......"
    "bbbbbbbbvvvvvvvv"
    "BBw.eeBZx.xxxxxx"
    "mmmmxxx.mmmmmmmm"
    "jjjjxxxxzzxbxxxx"
    "pxppx.tt..xx..mm"
    /* after 0f */
    "xxxxx.xxxxxxxmxx"
    "mmmmmmmmmmmmmmmm"
    "xxxxxxxxmmmmmmmm"
    "x.xxxxxxxxxxxxxx"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm"
    "BBBBmmm.xmmmmmmm"
    "JJJJJJJJJJJJJJJJ"
    "mmmmmmmmmmmmmmmm"
    "xx.mBmmmxxxmBmmm"
    "mmmmmmmmmmBmmmmm"
    "mmBmBBBm........"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm";

SKL_INLINE __u8 skl_x86_escaped_form(struct skl_scan* scan, __u8 escape) {
  enum { TWO_BYTES = 0x0f, VEX3 = 0xc4, EVEX = 0x62 };
  __u8 opcode = (__u8)skl_scan_take(scan, 1), map = 1;
  if (escape != TWO_BYTES) {
    if (escape == VEX3 || escape == EVEX) {
      map = opcode & 7;
      scan->rex = ~opcode >> 5 & 7;
      scan->at += escape == EVEX ? 2 : 1;
    }
    opcode = (__u8)skl_scan_take(scan, 1);
  } else if ((opcode | 2) == 0x3a) {
    map = opcode == 0x38 ? 2 : 3;
    ++scan->at;
  }
  if (map != 1) return map == 3 ? 'B' : 'm';
  return (__u8)skl_x86_forms[256 + opcode];
}

/* Returns 0 if it is none that compiled code runs through. */
SKL_GLOBAL int skl_x86_decode_opcode(struct skl_scan* scan) {
  enum { MOST_PREFIXES = 4 };
  if (!scan) return 0;
  scan->rex = scan->is_16_bit = 0;
  SKL_NO_UNROLL
  for (int i = 0; i <= MOST_PREFIXES; ++i) {
    scan->opcode = (__u8)skl_scan_take(scan, 1);
    scan->form = (__u8)skl_x86_forms[scan->opcode];
    if (scan->form != 'p') break;
    if (scan->opcode >> 4 == 4) scan->rex = scan->opcode;
    if (scan->opcode == 0x66) scan->is_16_bit = 1;
  }
  if (scan->form == 'e') {
    scan->form = skl_x86_escaped_form(scan, scan->opcode);
    scan->opcode = 0x0f;
  }
  return scan->form != 'x' && scan->form != 'p';
}

enum { SKL_X86_RSP = 4, SKL_X86_RBP = 5, SKL_X86_NO_REGISTER = 16, SKL_X86_WIDE = 8 };

/* Leaves in scan->base the register that the operand is, or that its address counts from. */
SKL_INLINE void skl_x86_decode_modrm(struct skl_scan* scan) {
  scan->modrm = (__u8)skl_scan_take(scan, 1);
  const int mode = scan->modrm >> 6;
  int base = scan->modrm & 7;
  if (mode != 3 && base == SKL_X86_RSP) base = skl_scan_take(scan, 1) & 7;
  const bool is_absolute = mode == 0 && base == SKL_X86_RBP;
  scan->base = (__u8)(is_absolute ? SKL_X86_NO_REGISTER : base | (scan->rex & 1) << 3);
  scan->displacement = mode == 1 ? skl_scan_take(scan, 1) : (mode == 2 || is_absolute ? skl_scan_take(scan, 4) : 0);
}

SKL_GLOBAL int skl_x86_decode_operands(struct skl_scan* scan) {
  if (!scan) return 0;
  __u8 form = scan->form;
  scan->modrm = 0;
  scan->base = SKL_X86_NO_REGISTER;
  if (form == 'm' || form == 'B' || form == 'Z' || form == 't') skl_x86_decode_modrm(scan);
  if (form == 't' && !(scan->modrm & 0x30)) form = scan->opcode & 1 ? 'Z' : 'B';
  const bool is_wide = scan->rex & SKL_X86_WIDE;
  __u64 bytes = form == 'b' || form == 'B' || form == 'j';
  if (form == 'w') bytes = 2;
  if (form == 'z' || form == 'Z' || form == 'v' || form == 'J') bytes = scan->is_16_bit && !is_wide ? 2 : 4;
  scan->immediate = skl_scan_take(scan, form == 'v' && is_wide ? 8 : bytes);
  return 1;
}

SKL_INLINE int skl_scan_pop(struct skl_scan* scan, __s64 bytes) {
  scan->popped += bytes;
  return SKL_SCAN_GOES_ON;
}

/* What an instruction with a ModRM operand does with rsp and rbp. Only a function that has saved rbp may use it. */
SKL_GLOBAL int skl_x86_follow_operands(struct skl_scan* scan) {
  enum { ADD = 0, SUB = 5, CMP = 7, STORE = 0x89, LOAD = 0x8b, LEA = 0x8d };
  if (!scan) return SKL_SCAN_UNKNOWN;
  const int opcode = scan->opcode, extension = scan->modrm >> 3 & 7, named = extension | (scan->rex & 4) << 1;
  const bool is_register = scan->modrm >> 6 == 3;
  if (!is_register && scan->base == SKL_X86_RBP) {
    if (scan->displacement < 0) return SKL_SCAN_HAS_FRAME;
    scan->has_used_fp = 1;
  }
  if (!(scan->rex & SKL_X86_WIDE)) return SKL_SCAN_GOES_ON;
  if ((opcode | 2) == 0x83) {
    if (!is_register || scan->base != SKL_X86_RSP || extension == CMP) return SKL_SCAN_GOES_ON;
    if (extension != ADD && extension != SUB) return SKL_SCAN_HAS_FRAME;
    return skl_scan_pop(scan, extension == ADD ? scan->immediate : -scan->immediate);
  }
  if (opcode == 0x0f || (opcode >= CMP << 3 && opcode != STORE && opcode != LOAD && opcode != LEA))
    return SKL_SCAN_GOES_ON;
  const bool writes_named = opcode == LEA || opcode & 2;
  const int to = writes_named ? named : (is_register ? scan->base : 0);
  if (to != SKL_X86_RSP && to != SKL_X86_RBP) return SKL_SCAN_GOES_ON;
  const bool is_copy = opcode == LEA || (is_register && (opcode | 2) == LOAD);
  if (!is_copy || (writes_named ? scan->base : named) != SKL_X86_RSP) return SKL_SCAN_HAS_FRAME;
  if (to == SKL_X86_RSP) return skl_scan_pop(scan, scan->displacement);
  scan->popped += scan->displacement + 8;
  return SKL_SCAN_MAKES_FRAME;
}

SKL_GLOBAL int skl_x86_follow_opcode(struct skl_scan* scan) {
  enum {
    PUSH = 0x50,
    PUSH_RBP = 0x55,
    POP = 0x58,
    POP_RBP = 0x5d,
    RET = 0xc3,
    LEAVE = 0xc9,
    CALL = 0xe8,
    JUMP = 0xeb,
    GROUP = 0xff
  };
  enum { GROUP_CALL = 2, GROUP_JUMP = 4, GROUP_PUSH = 6 };
  if (!scan) return SKL_SCAN_UNKNOWN;
  const int opcode = scan->opcode, in_group = opcode == GROUP ? scan->modrm >> 3 & 7 : 0;
  if (opcode == LEAVE) return SKL_SCAN_HAS_FRAME;
  if (opcode == POP_RBP && !(scan->rex & 1)) return SKL_SCAN_POPS_FP;
  if (opcode == PUSH_RBP && !(scan->rex & 1)) return SKL_SCAN_MAKES_FRAME;
  if ((opcode & ~7) == PUSH || (opcode | 2) == 0x6a || in_group == GROUP_PUSH) return skl_scan_pop(scan, -8);
  if ((opcode & ~7) == POP) return skl_scan_pop(scan, 8);
  if ((opcode | 1) == RET) return SKL_SCAN_RETURNS;
  if (in_group == GROUP_JUMP) return SKL_SCAN_JUMPS;
  if ((opcode | 2) == JUMP) return skl_scan_jump(scan, scan->immediate);
  if (opcode == CALL || in_group == GROUP_CALL) scan->has_called = 1;
  return scan->form == 'j' || scan->form == 'J' ? skl_scan_branch(scan, scan->immediate) : SKL_SCAN_GOES_ON;
}

/* Takes one instruction. Its parts do not call each other, because BPF allows the walk no deeper calls. */
SKL_INLINE int skl_scan_x86(struct skl_scan* scan) {
  if (!skl_x86_decode_opcode(scan) || !skl_x86_decode_operands(scan)) return SKL_SCAN_UNKNOWN;
  const int end = skl_x86_follow_operands(scan);
  return end == SKL_SCAN_GOES_ON ? skl_x86_follow_opcode(scan) : end;
}

/* Whether these eight bytes end with an x86-64 call whose operand takes 1 to 6 bytes. */
SKL_INLINE bool skl_ends_with_indirect_call(__u64 bytes) {
  return (bytes >> 48 & 0x38ff) == 0x10ff || (bytes >> 40 & 0x38ff) == 0x10ff || (bytes >> 32 & 0xffff) == 0x54ff ||
         (bytes >> 16 & 0x78ff) == 0x10ff || (bytes >> 8 & 0x7fff) == 0x14ff;
}

SKL_INLINE bool skl_ends_with_call(__u64 bytes) {
  return (__u8)(bytes >> 24) == 0xe8 || skl_ends_with_indirect_call(bytes);
}

SKL_GLOBAL int skl_scan_arm64(struct skl_scan* scan) {
  enum { LINK = 30 };
  if (!scan) return SKL_SCAN_UNKNOWN;
  const __u32 word = (__u32)skl_scan_take(scan, 4);
  const bool is_load = (word & 0x0e400000) == 0x08400000, is_pair = !(word >> 28 & 1);
  if (word >> 26 == 0x25 || word >> 16 == 0xd63f || /* bl, blr */
      (is_load && ((word & 31) == LINK || (is_pair && (word >> 10 & 31) == LINK))))
    return SKL_SCAN_HAS_FRAME;
  if (word >> 16 == 0xd65f) return SKL_SCAN_RETURNS;
  if ((word & 0xff8003ff) == 0x910003fd) return SKL_SCAN_MAKES_FRAME; /* add x29, sp, n */
  if (word >> 26 == 0x05) return skl_scan_jump(scan, ((__s32)(word << 6) >> 4) - 4);
  if (word >> 24 == 0x54 || (word >> 25 & 0x3f) == 0x1a) /* b.cond, cbz, cbnz */
    return skl_scan_branch(scan, ((__s32)(word >> 5 << 13) >> 11) - 4);
  /* br, brk, udf */
  return word >> 16 == 0xd61f || word >> 21 == 0x6a1 || word >> 16 == 0 ? SKL_SCAN_UNKNOWN : SKL_SCAN_GOES_ON;
}
