/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the x86-64 instructions near an address say of a frame that is being built or torn down.
 *
 * They are read forwards where that will do, since the JVM overwrites the entry of code that it has given up. */
#pragma once

#include "runtimes/hotspot/code_cache.h"

#define HOTSPOT_BYTES_BEFORE 16
#define HOTSPOT_BYTES_AFTER 48

enum {
  HOTSPOT_PUSH_RBP = 0x55,
  HOTSPOT_POP_RBP = 0x5d,
  HOTSPOT_RET = 0xc3,
  HOTSPOT_CALL = 0xe8,
  HOTSPOT_JUMP = 0xe9,
  HOTSPOT_ENTER = 0xec8b4855,       /* push rbp; mov rbp, rsp */
  HOTSPOT_SHORT_SUB_RSP = 0xec8348, /* followed by one byte */
  HOTSPOT_SUB_RSP = 0xec8148,       /* followed by four */
};

SKL_INLINE bool hotspot_read_instructions(struct skl_script_reader* reader, __u64 pc) {
  __u64 bytes = HOTSPOT_BYTES_BEFORE + HOTSPOT_BYTES_AFTER;
  __u64* to = hotspot_state_of(reader)->instructions;
  if (skl_read(reader, to, bytes, pc - HOTSPOT_BYTES_BEFORE)) return true;
  /* Code can end where its heap does. */
  bytes = HOTSPOT_BYTES_BEFORE + skl_within_page(pc, 1, HOTSPOT_BYTES_AFTER);
  SKL_OPAQUE(bytes);
  return bytes <= HOTSPOT_BYTES_BEFORE + HOTSPOT_BYTES_AFTER && skl_read(reader, to, bytes, pc - HOTSPOT_BYTES_BEFORE);
}

/* The eight bytes at this distance from that address. */
SKL_INLINE __u64 hotspot_bytes_at(struct skl_script_reader* reader, __s64 distance) {
  const __u64* words = hotspot_state_of(reader)->instructions;
  return hotspot_unaligned(words, sizeof(__u64[16]), (__u64)(HOTSPOT_BYTES_BEFORE + distance));
}

SKL_INLINE __u32 hotspot_three(__u64 bytes) { return bytes & 0xffffff; }

/* mov [rsp + n], rbp */
SKL_INLINE bool hotspot_saves_rbp(__u64 bytes) { return (bytes & 0xff3fffff) == 0x242c8948; }

/* pop [rsp + n], with or without a prefix. It ends a copy from one slot to another. */
SKL_INLINE bool hotspot_pops_to_slot(__u64 bytes) {
  return (((__u8)bytes == 0x48 ? bytes >> 8 : bytes) & 0xff3fff) == 0x24048f;
}

/* The length of an instruction of the checks that stand between a frame's removal and its `ret`, or 0. */
SKL_GLOBAL int hotspot_length_in_epilogue(__u64 bytes) {
  if ((bytes & 0xf0ff) == 0x800f) return 6; /* a conditional jump */
  if ((__u16)bytes == 0x0585) return 6;     /* Java 8: test [rip + n], eax */
  if ((__u16)bytes == 0xba49) return 10;    /* mov r10, n */
  const __u32 start = hotspot_three(bytes);
  if (start == 0x028541) return 3;                      /* test [r10], eax */
  if (start == 0x673b49 || start == 0x578b4d) return 4; /* cmp rsp, [r15 + n]; mov r10, [r15 + n] */
  if (start == 0xa73b49 || start == 0x978b4d) return 7;
  if (start == 0x7f8349) return 5; /* cmp [r15 + n], 0 */
  return start == 0x7f8149 ? 8 : 0;
}

SKL_GLOBAL int hotspot_is_after_frame(struct skl_script_reader* reader) {
  if (!reader) return 0;
  __s64 at = 0;
  for (int i = 0; i < 2; ++i) at += hotspot_length_in_epilogue(hotspot_bytes_at(reader, at));
  if ((__u8)hotspot_bytes_at(reader, at) == HOTSPOT_RET) return 1;
  /* add rsp, n; pop rbp; and then a jump, to throw an exception */
  return (__u8)hotspot_bytes_at(reader, -1) == HOTSPOT_POP_RBP &&
         (hotspot_three(hotspot_bytes_at(reader, -5)) == 0xc48348 ||
          hotspot_three(hotspot_bytes_at(reader, -8)) == 0xc48148);
}

/* The distance to a `sub rsp, n` among the next `bytes`, or -1. */
SKL_GLOBAL int hotspot_find_frame_setup(struct skl_script_reader* reader, __u64 bytes) {
  if (!reader) return -1;
  SKL_NO_UNROLL
  for (int at = 0; at < HOTSPOT_BYTES_AFTER - 2 && (__u64)at < bytes; ++at)
    if ((hotspot_three(hotspot_bytes_at(reader, at)) | 0x200) == HOTSPOT_SHORT_SUB_RSP) return at;
  return -1;
}

SKL_INLINE __s64 hotspot_length_of(__u64 bytes, __u64 push_or_pop) {
  if ((bytes & 0xf8) == push_or_pop) return (bytes & 7) != 5; /* rbp belongs to the frame */
  return (bytes & 0xf8ff) == (push_or_pop << 8 | 0x41) ? 2 : 0;
}

/* What compiled code has pushed below its frame: the two arguments of C1's check for a subtype, or a value on its way
 * from one slot to another. */
SKL_GLOBAL int hotspot_pushed_bytes(struct skl_script_reader* reader) {
  enum { PUSH = 0x50, POP = 0x58 };
  if (!reader) return 0;
  if (hotspot_pops_to_slot(hotspot_bytes_at(reader, 0))) return 8;
  /* repne scasq; pop rax. Java 8's C2 saves that register while it searches a class's interfaces. */
  if ((__u32)hotspot_bytes_at(reader, 0) == 0x58af48f2) return 8;
  const __s64 push = hotspot_length_of(hotspot_bytes_at(reader, 0), PUSH);
  const __s64 at = push + ((__u8)hotspot_bytes_at(reader, push) == HOTSPOT_CALL ? 5 : 0);
  const __s64 pop = hotspot_length_of(hotspot_bytes_at(reader, at), POP);
  if (!pop) return 0;
  return (hotspot_length_of(hotspot_bytes_at(reader, at + pop), POP) ? 16 : 8) - (push ? 8 : 0);
}

/* mov rbx, method; jmp adapter. A call of an interpreted method goes through these, at the end of the caller's code. */
SKL_INLINE bool hotspot_is_on_way_to_interpreter(struct skl_script_reader* reader) {
  enum { MOVE_TO_RBX = 0xbb48, MOVE_BYTES = 10 };
  const __s64 move = (__u8)hotspot_bytes_at(reader, 0) == HOTSPOT_JUMP ? -MOVE_BYTES : 0;
  return (__u16)hotspot_bytes_at(reader, move) == MOVE_TO_RBX &&
         (__u8)hotspot_bytes_at(reader, move + MOVE_BYTES) == HOTSPOT_JUMP;
}

/* After a call of C++, what was added to the stack to align it for that. */
SKL_INLINE __u64 hotspot_alignment_bytes(struct skl_script_reader* reader) {
  return (__u32)hotspot_bytes_at(reader, 0) == 0x08c48348 ? 8 : 0; /* add rsp, 8 */
}

/* Whether the interpreter has removed a frame, and asks where its caller handles an exception. It goes on with
 * mov rbx, rax; pop rdx; pop rax; jmp rbx. */
SKL_GLOBAL int hotspot_is_rethrowing(struct skl_script_reader* reader) {
  if (!reader) return 0;
  const __s64 end = hotspot_alignment_bytes(reader) ? 24 : 1;
  SKL_NO_UNROLL
  for (__s64 at = 0; at < end; ++at)
    if (hotspot_bytes_at(reader, at) << 8 == 0xe3ff585ad88b4800) return 1;
  return 0;
}

enum hotspot_call { HOTSPOT_NO_CALL, HOTSPOT_SOME_CALL, HOTSPOT_CALL_OF_BLOB };

/* What comes before this address, if it is one in the code cache. It reads the instructions there. */
SKL_GLOBAL int hotspot_call_before(struct skl_script_reader* reader, __u64 address) {
  if (!reader || !hotspot_is_code(reader, address) || !hotspot_read_instructions(reader, address))
    return HOTSPOT_NO_CALL;
  const struct hotspot_state* state = hotspot_state_of(reader);
  __u64 target = 0;
  if ((__u8)hotspot_bytes_at(reader, -5) == HOTSPOT_CALL)
    target = address + (__u64)(__s64)(__s32)hotspot_bytes_at(reader, -4);
  else if ((hotspot_bytes_at(reader, -2) & 0xf8ff) == 0xd0ff) /* through a register, after mov r10, n */
    target = hotspot_bytes_at(reader, -11);
  else /* The interpreter pushes its return addresses. */
    return hotspot_is_interpreter(reader, address) ? HOTSPOT_SOME_CALL : HOTSPOT_NO_CALL;
  return target - state->blob < state->blob_bytes ? HOTSPOT_CALL_OF_BLOB : HOTSPOT_SOME_CALL;
}
