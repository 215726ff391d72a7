/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The frames of HotSpot's interpreter. */
#pragma once

#include "runtimes/hotspot/frames.h"
#include "runtimes/hotspot/instructions.h"

/* Below the frame pointer. A frame takes room from its caller's for its locals, and so keeps that one's true sp. */
enum { HOTSPOT_SENDER_SP = 8, HOTSPOT_METHOD = 24 };

/* A method handle drops an argument on the way, so the return address may have taken the place at `sender_sp`. */
SKL_INLINE int hotspot_leave_interpreted(struct skl_script_reader* reader, __u64 sender_sp) {
  if (sender_sp - reader->native.fp - 8 > HOTSPOT_LARGEST_FRAME) return SKL_SCRIPT_BAD_FRAME;
  const int result = hotspot_leave_record(reader, reader->native.fp);
  if (result == SKL_SCRIPT_GOES_ON) reader->native.sp = sender_sp;
  return result;
}

/* `bytecode` is the register that holds the position while the frame runs, or 0. */
SKL_GLOBAL int hotspot_step_interpreted(struct skl_script_reader* reader, __u64 bytecode) {
  if (!reader) return SKL_SCRIPT_BAD_FRAME;
  const __u64 fp = reader->native.fp, lowest = hotspot_layout_of(reader)->frame_bytecode;
  if (fp - lowest - reader->native.sp > HOTSPOT_LARGEST_FRAME || fp % 8) return SKL_SCRIPT_BAD_FRAME;
  if (!hotspot_read_stack(reader, fp - lowest, lowest + 16)) return SKL_SCRIPT_UNREADABLE;
  const int result = hotspot_find_method(reader, skl_frame_field(reader, fp - HOTSPOT_METHOD, 0));
  if (result != SKL_SCRIPT_GOES_ON) return result;
  __u64 position = bytecode - reader->code_start;
  if (position >= reader->code_bytes) position = skl_frame_field(reader, fp - lowest, 0) - reader->code_start;
  /* A frame that deoptimization has yet to fill in holds whatever was there. A native method has no bytecode. */
  if (position >= reader->code_bytes && reader->code_bytes) return SKL_SCRIPT_BAD_FRAME;
  return hotspot_found(reader, hotspot_leave_interpreted(reader, skl_frame_field(reader, fp - HOTSPOT_SENDER_SP, 0)),
                       position);
}

/* For the frame that has called C++. */
SKL_GLOBAL int hotspot_step_calling_interpreter(struct skl_script_reader* reader) {
  if (!reader) return SKL_SCRIPT_BAD_FRAME;
  if (!hotspot_read_instructions(reader, reader->native.pc) || !hotspot_is_rethrowing(reader))
    return hotspot_step_interpreted(reader, 0);
  /* The return address and the exception. */
  const __u64 pushed = reader->native.sp + hotspot_alignment_bytes(reader), pc = hotspot_stack_word(reader, pushed);
  return hotspot_is_code(reader, pc) ? hotspot_return_to(reader, pc, pushed + 16) : SKL_SCRIPT_BAD_FRAME;
}

/* For a frame that is not complete. `method` may be anything, in which case the time goes to the caller. */
SKL_INLINE int hotspot_found_entering(struct skl_script_reader* reader, int result, __u64 method) {
  if (result != SKL_SCRIPT_GOES_ON || hotspot_read_method(reader, method) != SKL_SCRIPT_GOES_ON) return result;
  return hotspot_found(reader, result, 0);
}

/* A method is entered with itself in rbx and its caller's sp in r13. It pops the return address into rax, pushes its
 * locals, pushes that again and builds its frame. It leaves that with the caller's sp in rbx, and pops the return
 * address into r13. At other times r13 points to bytecode, so neither state can be mistaken for that. */
SKL_GLOBAL int hotspot_step_sampled_interpreter(struct skl_script_reader* reader) {
  if (!reader) return SKL_SCRIPT_BAD_FRAME;
  const __u64* registers = reader->registers.by_dwarf_number;
  const __u64 sp = reader->native.sp, fp = reader->native.fp;
  const __u64 rbx = registers[HOTSPOT_RBX], r13 = registers[HOTSPOT_R13];
  const __u64 top = hotspot_stack_word(reader, sp), lowest = hotspot_layout_of(reader)->frame_bytecode;

  if (r13 + 8 - sp <= HOTSPOT_LARGEST_FRAME) {
    const bool has_frame = fp - sp < r13 + 8 - sp;
    if (has_frame && fp - sp < lowest)
      return hotspot_found_entering(reader, hotspot_leave_interpreted(reader, r13), rbx);
    __u64 pc = top == fp ? hotspot_stack_word(reader, sp + 8) : top;
    if (!hotspot_is_code(reader, pc)) pc = registers[HOTSPOT_RAX];
    if (hotspot_is_code(reader, pc) && !has_frame)
      return hotspot_found_entering(reader, hotspot_return_to(reader, pc, r13), rbx);
  } else if (rbx - sp <= HOTSPOT_LARGEST_FRAME && fp - sp >= rbx - sp) {
    const __u64 pc = hotspot_is_code(reader, r13) ? r13 : top;
    if (hotspot_is_code(reader, pc)) return hotspot_return_to(reader, pc, rbx);
  }
  if (fp - sp >= lowest) return hotspot_step_interpreted(reader, r13);
  if (fp == sp) return SKL_SCRIPT_BAD_FRAME;
  const __u64 method = fp - sp < HOTSPOT_METHOD ? rbx : hotspot_stack_word(reader, fp - HOTSPOT_METHOD);
  return hotspot_found_entering(
      reader, hotspot_leave_interpreted(reader, hotspot_stack_word(reader, fp - HOTSPOT_SENDER_SP)), method);
}
