/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The frames of all code that is neither a method nor the interpreter.
 *
 * Some stubs declare a size, some keep a frame pointer, and some do neither. The frame pointer of one that keeps none
 * may still lead to an older frame, and the stack holds old return addresses. So a caller is accepted only with proof:
 * a call of this very blob, or a place where nothing else can be. */
#pragma once

#include "runtimes/hotspot/frames.h"
#include "runtimes/hotspot/instructions.h"

/* Through this, C++ calls Java. */
SKL_GLOBAL int hotspot_leave_call_stub(struct skl_script_reader* reader) {
  enum { SAVED_RBX = 56 };
  if (!reader) return SKL_SCRIPT_BAD_FRAME;
  reader->native.bx = hotspot_stack_word(reader, reader->native.fp - SAVED_RBX);
  return hotspot_leave_by_fp(reader);
}

/* Whether this could be a compiled frame's sp, with `pc` as its return address. */
SKL_INLINE bool hotspot_is_compiled_frame(struct skl_script_reader* reader, __u64 pc, __u64 sp) {
  if (sp % 16 || hotspot_find_blob(reader, pc) != SKL_SCRIPT_GOES_ON) return false;
  const __u64 bytes = hotspot_state_of(reader)->frame_bytes;
  return bytes && hotspot_is_code(reader, hotspot_stack_word(reader, sp + bytes - 8));
}

/* An adapter moves arguments between the interpreter's places and those of compiled code. It holds the return address
 * in rax while it moves the stack, and a compiled caller's sp in r13. */
SKL_GLOBAL int hotspot_leave_sampled_adapter(struct skl_script_reader* reader) {
  enum { MOST_ARGUMENT_BYTES = 256 * 8 };
  if (!reader) return SKL_SCRIPT_BAD_FRAME;
  const __u64 sp = reader->native.sp, r13 = reader->registers.by_dwarf_number[HOTSPOT_R13];
  __u64 pc = reader->registers.by_dwarf_number[HOTSPOT_RAX], caller_sp = sp;
  if (!hotspot_call_before(reader, pc)) {
    pc = hotspot_stack_word(reader, sp);
    caller_sp += 8;
    if (!hotspot_call_before(reader, pc)) return SKL_SCRIPT_BAD_FRAME;
  }
  if (hotspot_is_interpreter(reader, pc) ||
      hotspot_code_offset(reader, pc) == hotspot_process_of(reader)->call_stub_return)
    return hotspot_return_to(reader, pc, sp);
  if (r13 - sp <= MOST_ARGUMENT_BYTES && hotspot_is_compiled_frame(reader, pc, r13))
    return hotspot_return_to(reader, pc, r13);
  return hotspot_return_to(reader, pc, caller_sp % 16 ? caller_sp + 8 : caller_sp);
}

/* An adapter that calls C++, to have its caller patched, has copied its sp to r13 and its return address to rax. It has
 * then pushed the flags and all registers, and room for the FPU's. */
SKL_GLOBAL int hotspot_leave_calling_adapter(struct skl_script_reader* reader) {
  enum { MOST_PUSHED_BYTES = 512 };
  if (!reader) return SKL_SCRIPT_BAD_FRAME;
  const __u64 pushed = reader->native.sp + hotspot_layout_of(reader)->fpu_bytes;
  SKL_NO_UNROLL
  for (__u64 at = 0; at < MOST_PUSHED_BYTES / 2; at += 8) {
    const __u64 entry_sp = hotspot_stack_word(reader, pushed + at);
    if (entry_sp - pushed >= MOST_PUSHED_BYTES) continue;
    const __u64 pc = hotspot_stack_word(reader, entry_sp);
    if (hotspot_call_before(reader, pc)) return hotspot_return_to(reader, pc, entry_sp + 8);
  }
  return SKL_SCRIPT_BAD_FRAME;
}

/* For a stub that has been interrupted without a frame pointer of its own. It may have pushed some registers. */
SKL_GLOBAL int hotspot_leave_frameless(struct skl_script_reader* reader) {
  enum { MOST_PUSHED_BYTES = 256 };
  if (!reader) return SKL_SCRIPT_BAD_FRAME;
  SKL_NO_UNROLL
  for (__u64 at = 0; at < MOST_PUSHED_BYTES; at += 8) {
    const int call = hotspot_call_before(reader, hotspot_stack_word(reader, reader->native.sp + at));
    /* A call that has come through a jump, or has been patched since, names some other blob. */
    if (call == HOTSPOT_CALL_OF_BLOB || (call && !at)) return hotspot_leave(reader, at + 8, 0);
  }
  return SKL_SCRIPT_BAD_FRAME;
}

/* For one of C2's, which build a frame as its methods do. Frames are aligned to 16 bytes, so there is none if the stack
 * is not. An exception goes from stub to stub with the return address popped into rdx. A stub that has a frame may hold
 * a copy there too, and an old one below it. */
SKL_GLOBAL int hotspot_leave_sampled_small_stub(struct skl_script_reader* reader) {
  if (!reader) return SKL_SCRIPT_BAD_FRAME;
  const __u64 sp = reader->native.sp, rdx = reader->registers.by_dwarf_number[HOTSPOT_RDX];
  const __u64 next = hotspot_bytes_at(reader, 0);
  if (hotspot_pops_to_slot(next)) return hotspot_leave(reader, hotspot_state_of(reader)->frame_bytes + 8, 1);
  const __u64 bytes = sp % 16 ? 8 : ((__u8)next == HOTSPOT_POP_RBP ? 16 : hotspot_state_of(reader)->frame_bytes);
  const __u64 in_frame = hotspot_stack_word(reader, sp + bytes - 8);
  if (bytes != 8 && in_frame != rdx && hotspot_stack_word(reader, sp - 8) == rdx && hotspot_call_before(reader, rdx))
    return hotspot_return_to(reader, rdx, sp);
  if (!hotspot_call_before(reader, in_frame)) return SKL_SCRIPT_BAD_FRAME;
  return hotspot_leave(reader, bytes, bytes != 8 && !hotspot_saves_rbp(next));
}

SKL_INLINE bool hotspot_is_library(const struct skl_script_reader* reader, __u64 pc) {
  return pc - reader->task.process.bias < hotspot_layout_of(reader)->library_bytes;
}

SKL_GLOBAL int hotspot_leave_stub(struct skl_script_reader* reader) {
  if (!reader) return SKL_SCRIPT_BAD_FRAME;
  const struct hotspot_state* state = hotspot_state_of(reader);
  const __u64 sp = reader->native.sp, fp = reader->native.fp, bytes = state->frame_bytes;
  if (reader->native.interrupted) {
    if (!hotspot_read_instructions(reader, reader->native.pc)) return SKL_SCRIPT_UNREADABLE;
    const __u32 next = (__u32)hotspot_bytes_at(reader, 0);
    if ((__u8)next == HOTSPOT_RET || next == HOTSPOT_ENTER) return hotspot_leave(reader, 8, 0);
    if ((__u32)hotspot_bytes_at(reader, -1) == HOTSPOT_ENTER) return hotspot_leave(reader, 16, 0);
    if (bytes - 1 < 64 && state->has_registers && fp - sp > bytes) return hotspot_leave_sampled_small_stub(reader);
  } else if (bytes) {
    if (hotspot_is_code(reader, hotspot_stack_word(reader, sp + bytes - 8)) && fp - (sp + bytes - 8) > 8)
      return hotspot_leave(reader, bytes, 1);
  } else if (!hotspot_call_before(reader, reader->native.pc)) {
    /* The barrier through which a virtual thread gets its next frames back. */
    return hotspot_layout_of(reader)->version >= 19 ? SKL_SCRIPT_FRAMES_ON_HEAP : SKL_SCRIPT_BAD_FRAME;
  }
  const __u64 alignment = hotspot_alignment_bytes(reader);

  const __u64 by_fp = fp - sp <= HOTSPOT_LARGEST_FRAME ? hotspot_stack_word(reader, fp + 8) : 0;
  if (bytes ? fp - sp <= bytes && hotspot_is_code(reader, by_fp)
            : hotspot_call_before(reader, by_fp) == HOTSPOT_CALL_OF_BLOB)
    return hotspot_leave_by_fp(reader);
  /* The barrier at a method's entry pushes a mark before it builds its frame. */
  if (by_fp == ~0ULL && hotspot_call_before(reader, hotspot_stack_word(reader, fp + 16)) == HOTSPOT_CALL_OF_BLOB) {
    hotspot_leave_by_fp(reader);
    return hotspot_leave(reader, 8, 0);
  }
  if (reader->native.interrupted) {
    if (hotspot_leave_frameless(reader) == SKL_SCRIPT_GOES_ON) return SKL_SCRIPT_GOES_ON;
    if (hotspot_is_library(reader, hotspot_stack_word(reader, sp)) && !bytes) return hotspot_leave(reader, 8, 0);
  } else if (!bytes && alignment && hotspot_call_before(reader, hotspot_stack_word(reader, sp + alignment))) {
    /* One that looks for an exception's handler is jumped to, and has nothing else on the stack. */
    return hotspot_leave(reader, alignment + 8, 0);
  }
  /* C++ calls some stubs too, and any library may call one that has been made for a callback. */
  const bool is_callback = (__u32)skl_read_pointer(reader, state->code) == HOTSPOT_ENTER && !bytes;
  if (by_fp && !hotspot_is_code(reader, by_fp) && (is_callback || hotspot_is_library(reader, by_fp)))
    return hotspot_leave_by_fp(reader);
  return SKL_SCRIPT_BAD_FRAME;
}

#define HOTSPOT_TWO(text, at) ((__u64)((text)[at] | (text)[(at) + 1] << 8) << 8 * (at))
#define HOTSPOT_STARTS_WITH(word, text) \
  ((word) == (HOTSPOT_TWO(text, 0) | HOTSPOT_TWO(text, 2) | HOTSPOT_TWO(text, 4) | HOTSPOT_TWO(text, 6)))

/* For the blob in reader->object. */
SKL_GLOBAL int hotspot_step_stub(struct skl_script_reader* reader) {
  if (!reader) return SKL_SCRIPT_BAD_FRAME;
  const __u64 name = skl_read_pointer(reader, skl_object_field(reader, hotspot_layout_of(reader)->blob_name));
  int result = hotspot_name_stub(reader);
  if (result != SKL_SCRIPT_GOES_ON) return result;
  if (HOTSPOT_STARTS_WITH(name, "jni_fast")) result = hotspot_leave(reader, 8, 0);
  /* These jump on to a method, whose frame a call of them may therefore have made. */
  else if (HOTSPOT_STARTS_WITH(name, "vtable c") || HOTSPOT_STARTS_WITH(name, "InlineCa") ||
           HOTSPOT_STARTS_WITH(name, "MethodHa"))
    result = hotspot_leave_frameless(reader);
  else if (!HOTSPOT_STARTS_WITH(name, "I2C/C2I "))
    result = hotspot_leave_stub(reader);
  else if (!reader->native.interrupted)
    result = hotspot_leave_calling_adapter(reader);
  else
    result = hotspot_state_of(reader)->has_registers ? hotspot_leave_sampled_adapter(reader) : SKL_SCRIPT_BAD_FRAME;

  if (result == SKL_SCRIPT_UNREADABLE) return result;
  if (result != SKL_SCRIPT_GOES_ON) {
    reader->native.pc = 0;
    hotspot_state_of(reader)->failure = (__u64)result;
  } else if (hotspot_is_code(reader, reader->native.pc) && !hotspot_is_interpreter(reader, reader->native.pc) &&
             hotspot_read_instructions(reader, reader->native.pc)) {
    reader->native.sp += (__u64)hotspot_pushed_bytes(reader);
  }
  return skl_found_frame(reader, SKL_UNKNOWN_POSITION);
}
