/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The ways from a frame to its caller. Those that return SKL_SCRIPT_GOES_ON have moved reader->native. */
#pragma once

#include "runtimes/hotspot/code_cache.h"

#define HOTSPOT_LARGEST_FRAME (1 << 20)
enum { HOTSPOT_RAX = 0, HOTSPOT_RDX = 1, HOTSPOT_RBX = 3, HOTSPOT_R13 = 13 };

/* The walk may go on after a failure, so that must empty the window. */
SKL_INLINE bool hotspot_read_stack(struct skl_script_reader* reader, __u64 address, __u64 bytes) {
  if (skl_read_frame(reader, address, bytes, SKL_CALLERS_ABOVE)) return true;
  reader->window_bytes = 0;
  return false;
}

/* The result is in memory, since a global function can return only an int. */
SKL_GLOBAL int hotspot_load_word(struct skl_script_reader* reader, __u64 address) {
  if (!reader) return 0;
  hotspot_state_of(reader)->word = hotspot_read_stack(reader, address, 8) ? skl_frame_field(reader, address, 0) : 0;
  return 0;
}

/* 0 if it cannot be read. */
SKL_INLINE __u64 hotspot_stack_word(struct skl_script_reader* reader, __u64 address) {
  hotspot_load_word(reader, address);
  return hotspot_state_of(reader)->word;
}

SKL_INLINE int hotspot_return_to(struct skl_script_reader* reader, __u64 pc, __u64 sp) {
  reader->native.pc = pc;
  reader->native.sp = sp;
  reader->native.interrupted = 0;
  return SKL_SCRIPT_GOES_ON;
}

/* For a frame that ends in the caller's frame pointer, which is at `record`, and the return address. */
SKL_INLINE int hotspot_leave_record(struct skl_script_reader* reader, __u64 record) {
  if (record - reader->native.sp > HOTSPOT_LARGEST_FRAME || record % 8) return SKL_SCRIPT_BAD_FRAME;
  if (!hotspot_read_stack(reader, record, 16)) return SKL_SCRIPT_UNREADABLE;
  reader->native.fp = skl_frame_field(reader, record, 0);
  return hotspot_return_to(reader, skl_frame_field(reader, record, 8), record + 16);
}

/* For a frame of this size. The frame pointer is the caller's still, or again, unless it `is_saved`. */
SKL_GLOBAL int hotspot_leave(struct skl_script_reader* reader, __u64 bytes, __u64 is_saved) {
  if (!reader) return SKL_SCRIPT_BAD_FRAME;
  const __u64 end = reader->native.sp + bytes;
  if (is_saved) return hotspot_leave_record(reader, end - 16);
  if (bytes - 8 > HOTSPOT_LARGEST_FRAME) return SKL_SCRIPT_BAD_FRAME;
  if (!hotspot_read_stack(reader, end - 8, 8)) return SKL_SCRIPT_UNREADABLE;
  return hotspot_return_to(reader, skl_frame_field(reader, end - 8, 0), end);
}

SKL_INLINE int hotspot_leave_by_fp(struct skl_script_reader* reader) {
  return hotspot_leave(reader, reader->native.fp - reader->native.sp + 16, 1);
}

/* Gives the method in reader->key, whose frame has been left with this result. Only generated code calls one. */
SKL_INLINE int hotspot_found(struct skl_script_reader* reader, int result, __u64 position) {
  if (result != SKL_SCRIPT_GOES_ON) return result;
  if (!hotspot_is_code(reader, reader->native.pc)) reader->native.pc = 0;
  return skl_found_frame(reader, position);
}
