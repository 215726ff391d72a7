/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the collector tells HotSpot's reader, and what that keeps between its steps. */
#pragma once

#define SKL_MEMOS SKL_MOST_MEMOS
#include "abi/script_reader.h"

/* A part of a blob lies at an offset from a pointer, from the start of a section, or else from the blob. These say
 * which fields hold them; 0 is none. */
SKL_LAYOUT hotspot_part { __u16 pointer, offset, offset_bytes, section; };

/* Offsets are named CLASS_FIELD. */
SKL_LAYOUT hotspot_layout {
  __u32 library_bytes;
  __u16 version;
  __u16 segment_shift, block_bytes;
  __u16 blob_name, blob_size, blob_header_size, blob_frame_size, blob_frame_complete;
  __u16 nmethod_bytes, nmethod_method, nmethod_compile_id, nmethod_original_pc;
  struct hotspot_part code, verified_entry, deopt_handler, deopt_handle_handler, metadata, scopes, pcs, pcs_end;
  __u16 method_const;
  __u16 const_bytes, const_pool, const_size, const_flags, const_code_size, const_name, const_signature;
  __u16 has_lines_flag;
  __u16 pool_bytes, pool_holder, pool_length;
  __u16 pool_file, class_file; /* one of them is 0 */
  __u16 class_name, symbol_length, symbol_body;
  __u16 counts_no_collections;
  __u16 frame_bytecode; /* how far below its frame pointer the interpreter keeps its position */
  __u16 fpu_bytes;      /* what saving the FPU's registers takes */
};

#define HOTSPOT_HEAPS 3
/* In skl_script_process.addresses. The narrow ones count from the start of the code cache. */
SKL_LAYOUT hotspot_process {
  __u64 segment_maps[HOTSPOT_HEAPS];
  __u64 collections;          /* the address of the garbage collector's count */
  __u32 heaps[HOTSPOT_HEAPS]; /* in order; ~0 for one that is not there */
  __u32 interpreter, interpreter_bytes;
  __u32 call_stub_return;
};

SKL_LAYOUT hotspot_memo { __u64 key, where, details; };

/* In reader->cache. */
SKL_LAYOUT hotspot_state {
  __u32 method_stamp, code_stamp;
  __u64 first_pc;      /* of this pass */
  __u64 has_registers; /* of the present frame */
  __u64 failure;       /* why the caller of the last frame is not known */

  /* The blob that was found last. Its header is in reader->object until something else is read. */
  __u64 blob, blob_bytes, code, frame_bytes;
  __u64 is_nmethod;
  __u64 method, compile_id, metadata, scopes, pcs, pc_count;
  __u64 low, high;
  __u64 scope; /* the next to decode, or 0 */
  __u64 number, number_at;
  __u64 word;
  struct hotspot_memo site;

  __u64 instructions[16];
};

/* The `version` of code that is no method. Its name ends at a NUL. */
#define HOTSPOT_STUB 0
#define HOTSPOT_PC_DESC_BYTES 16

SKL_INLINE const struct hotspot_layout* hotspot_layout_of(const struct skl_script_reader* reader) {
  return (const struct hotspot_layout*)&reader->layout;
}
SKL_INLINE const struct hotspot_process* hotspot_process_of(const struct skl_script_reader* reader) {
  return (const struct hotspot_process*)reader->task.process.addresses;
}
SKL_INLINE struct hotspot_state* hotspot_state_of(struct skl_script_reader* reader) {
  return (struct hotspot_state*)reader->cache;
}

SKL_INLINE bool hotspot_is_pointer(__u64 word) { return (word & 0xff00000000000007ULL) == 0 && word > 0xffff; }

SKL_INLINE __u64 hotspot_unaligned(const __u64* buffer, __u64 buffer_bytes, __u64 at) {
  return skl_field(buffer, buffer_bytes, at) | skl_field(buffer, buffer_bytes, at - at % 8 + 8)
                                                   << 1 << (63 - at % 8 * 8);
}

/* HotSpot's variable-length numbers have five bytes at most. Since Java 20 none of those is 0. */
SKL_INLINE __u32 hotspot_number(__u64 bytes, __u32 version, __u64* length) {
  const __u32 least = version >= 20;
  __u32 sum = 0;
  for (__u32 i = 0; i < 5; ++i, bytes >>= 8) {
    sum += ((__u8)bytes - least) << 6 * i;
    *length = i + 1;
    if ((__u8)bytes < 192) break;
  }
  return sum;
}

/* A memo's first word ties the others to what they are about, so one that is torn or displaced does not match. */
SKL_INLINE bool hotspot_recall(struct skl_script_reader* reader, __u64 address, struct hotspot_memo* found) {
  const __u64 tag = skl_mix(reader->task.salt, address);
  const volatile struct skl_memo* memo = skl_memo_at(reader, (__u32)(tag >> 48) % SKL_MEMOS);
  if (!memo) return false;
  found->key = memo->words[1];
  found->where = memo->words[2];
  found->details = memo->words[3];
  return (memo->words[0] ^ found->key ^ found->where ^ found->details) == tag;
}

SKL_INLINE void hotspot_remember(struct skl_script_reader* reader, __u64 address, struct hotspot_memo what) {
  const __u64 tag = skl_mix(reader->task.salt, address);
  volatile struct skl_memo* memo = skl_memo_at(reader, (__u32)(tag >> 48) % SKL_MEMOS);
  if (!memo) return;
  memo->words[0] = tag ^ what.key ^ what.where ^ what.details;
  memo->words[1] = what.key;
  memo->words[2] = what.where;
  memo->words[3] = what.details;
}
