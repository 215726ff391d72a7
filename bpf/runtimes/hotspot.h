/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* HotSpot's frames, on x86-64. It alternates with the native walk.
 *
 * Compiled code keeps no frame pointer, but its blob tells the size of its frame, and which methods are inlined at each
 * call. All of that is read at the time of the sample, while the code is on the stack and so cannot be freed. */
#pragma once

#include "runtimes/hotspot/interpreted.h"
#include "runtimes/hotspot/stubs.h"

/* What a return address in an nmethod stands for. Its memo has the key, the blob's distance and compile id, and as
 * details a stamp, one of these and the words of the frame. */
enum hotspot_site {
  HOTSPOT_COMPILED,
  HOTSPOT_WRAPPER,     /* of a native method. It keeps a frame pointer, and may move the stack. */
  HOTSPOT_DEOPTIMIZED, /* the key is the offset in the frame at which the true address is kept */
};

/* A memo is trusted without a look at the JVM while its stamp is the present one. A class is unloaded only after a
 * garbage collection has begun, and since Java 20 so is code. Before that, code must be given up, be missed by two
 * sweeps, and be replaced by code with a call at the very same address, which takes far longer than 2^24 ns. Not every
 * collector counts all of its cycles, so no stamp outlasts 2^28 ns; nor 2^20 under Shenandoah, which counts none. */
SKL_GLOBAL int hotspot_begin(struct skl_script_reader* reader) {
  if (!reader) return SKL_SCRIPT_BAD_FRAME;
  struct hotspot_state* state = hotspot_state_of(reader);
  state->has_registers = reader->is_sampled_frame;
  state->first_pc = reader->native.pc;
  state->failure = SKL_SCRIPT_BAD_FRAME;
  if (reader->count) return SKL_SCRIPT_GOES_ON;
  __u32 collections = 0;
  if (!skl_read(reader, &collections, sizeof collections, hotspot_process_of(reader)->collections))
    return SKL_SCRIPT_UNREADABLE;
  if (hotspot_layout_of(reader)->counts_no_collections) collections = (__u32)(reader->time >> 20);
  state->method_stamp = (__u32)skl_mix(collections, reader->time >> 28 << 32);
  state->code_stamp = state->method_stamp;
  if (hotspot_layout_of(reader)->version < 20) state->code_stamp += (__u32)(reader->time >> 24);
  return SKL_SCRIPT_GOES_ON;
}

#define HOTSPOT_IS_STUB 128 /* beside the values of skl_script_end */

/* Leaves what the return address stands for in state->site, and remembers that. */
SKL_INLINE int hotspot_read_site(struct skl_script_reader* reader, __u64 pc) {
  const struct hotspot_layout* layout = hotspot_layout_of(reader);
  struct hotspot_state* state = hotspot_state_of(reader);
  struct hotspot_memo* site = &state->site;
  __u32 compile_id = 0;
  if (!hotspot_recall(reader, pc, site) ||
      !skl_read(reader, &compile_id, sizeof compile_id, pc - (__u32)site->where + layout->nmethod_compile_id) ||
      compile_id != site->where >> 32) {
    int result = hotspot_find_blob(reader, pc - 1);
    if (result != SKL_SCRIPT_GOES_ON) return result;
    if (!state->is_nmethod) return HOTSPOT_IS_STUB;
    __u64 kind = state->pc_count ? HOTSPOT_COMPILED : HOTSPOT_WRAPPER;
    if (pc == hotspot_part_of(reader, &layout->deopt_handler) ||
        pc == hotspot_part_of(reader, &layout->deopt_handle_handler)) {
      kind = HOTSPOT_DEOPTIMIZED;
      reader->key = (__u32)skl_object_field(reader, layout->nmethod_original_pc);
    } else {
      result = hotspot_name_compiled(reader, pc - 1);
      if (result != SKL_SCRIPT_GOES_ON) return result;
    }
    site->key = reader->key;
    site->where = state->compile_id << 32 | (pc - state->blob);
    site->details = kind << 16 | state->frame_bytes / 8;
  }
  site->details = (__u64)state->code_stamp << 32 | (__u32)site->details;
  hotspot_remember(reader, pc, *site);
  return SKL_SCRIPT_GOES_ON;
}

/* For a frame that has made a call, in anything but the interpreter. */
SKL_GLOBAL int hotspot_step_caller(struct skl_script_reader* reader) {
  if (!reader) return SKL_SCRIPT_BAD_FRAME;
  const struct hotspot_state* state = hotspot_state_of(reader);
  int result = hotspot_read_site(reader, reader->native.pc);
  if (result == HOTSPOT_IS_STUB) return hotspot_step_stub(reader);
  if (result == SKL_SCRIPT_GOES_ON && (__u8)(state->site.details >> 16) == HOTSPOT_DEOPTIMIZED) {
    const __u64 original = hotspot_stack_word(reader, reader->native.sp + state->site.key);
    if (!hotspot_is_code(reader, original) || original == reader->native.pc) return SKL_SCRIPT_BAD_FRAME;
    reader->native.pc = original;
    return SKL_SCRIPT_GOES_ON;
  }
  if (result != SKL_SCRIPT_GOES_ON) return result;
  reader->key = state->site.key;
  result = (__u8)(state->site.details >> 16) == HOTSPOT_WRAPPER
               ? hotspot_leave_by_fp(reader)
               : hotspot_leave(reader, 8ULL * (__u16)state->site.details, 1);
  return hotspot_found(reader, result, SKL_UNKNOWN_POSITION);
}

#define HOTSPOT_FRAME_IS_BUILT 0
#define HOTSPOT_FP_IS_SAVED 1

/* How many bytes the nmethod in reader->object has on the stack, if it has been interrupted in its prologue or its
 * epilogue; plus HOTSPOT_FP_IS_SAVED if the caller's frame pointer is among them. The prologue is either
 *     bang the stack; push rbp; [mov rbp, rsp;] sub rsp, n     or     sub rsp, n; mov [rsp + m], rbp  */
SKL_GLOBAL int hotspot_partial_frame(struct skl_script_reader* reader) {
  if (!reader) return HOTSPOT_FRAME_IS_BUILT;
  const struct hotspot_layout* layout = hotspot_layout_of(reader);
  const struct hotspot_state* state = hotspot_state_of(reader);
  const __u64 pc = reader->native.pc, next = hotspot_bytes_at(reader, 0);
  if (!state->frame_bytes || pc <= hotspot_part_of(reader, &layout->verified_entry) || hotspot_is_after_frame(reader))
    return 8;
  if ((__u8)next == HOTSPOT_POP_RBP) return 16 + HOTSPOT_FP_IS_SAVED;
  const __s64 left = (__s64)(state->code - pc) + (__s16)skl_object_field(reader, layout->blob_frame_complete);
  if (left <= 0) return HOTSPOT_FRAME_IS_BUILT;

  const int setup = hotspot_find_frame_setup(reader, (__u64)left);
  if (setup > 0) return (__u32)hotspot_bytes_at(reader, -1) == HOTSPOT_ENTER ? 16 : 8;
  if (setup == 0) {
    const __u64 bytes = hotspot_three(next) == HOTSPOT_SUB_RSP ? (__u32)(next >> 24) : (__u8)(next >> 24);
    return state->frame_bytes - bytes == 8 ? 8 : 16 + HOTSPOT_FP_IS_SAVED;
  }
  if (left >= HOTSPOT_BYTES_AFTER) return 8;
  return hotspot_saves_rbp(next) ? (int)state->frame_bytes : HOTSPOT_FRAME_IS_BUILT;
}

SKL_GLOBAL int hotspot_step_interrupted(struct skl_script_reader* reader) {
  if (!reader) return SKL_SCRIPT_BAD_FRAME;
  const struct hotspot_state* state = hotspot_state_of(reader);
  const __u64 pc = reader->native.pc;
  if (hotspot_is_interpreter(reader, pc))
    return state->has_registers ? hotspot_step_sampled_interpreter(reader) : hotspot_step_interpreted(reader, 0);
  int result = hotspot_find_blob(reader, pc);
  if (result != SKL_SCRIPT_GOES_ON) return result;
  if (!state->is_nmethod) return hotspot_step_stub(reader);
  if (!hotspot_read_instructions(reader, pc)) return SKL_SCRIPT_UNREADABLE;
  if (hotspot_is_on_way_to_interpreter(reader) &&
      hotspot_stack_word(reader, reader->native.sp) - state->blob < state->blob_bytes)
    return hotspot_leave(reader, 8, 0);

  const __u64 partial = (__u32)hotspot_partial_frame(reader);
  if (partial != HOTSPOT_FRAME_IS_BUILT) {
    const __u64 position = hotspot_is_after_frame(reader) || (__u8)hotspot_bytes_at(reader, 0) == HOTSPOT_POP_RBP
                               ? SKL_UNKNOWN_POSITION
                               : 0;
    result = hotspot_find_method(reader, state->method);
    if (result != SKL_SCRIPT_GOES_ON) return result;
    return hotspot_found(reader, hotspot_leave(reader, partial & ~7ULL, partial & HOTSPOT_FP_IS_SAVED), position);
  }
  result = hotspot_name_compiled(reader, pc);
  if (result != SKL_SCRIPT_GOES_ON) return result;
  result = state->pc_count ? hotspot_leave(reader, state->frame_bytes + (__u64)hotspot_pushed_bytes(reader), 1)
                           : hotspot_leave_by_fp(reader);
  return hotspot_found(reader, result, SKL_UNKNOWN_POSITION);
}

SKL_INLINE int hotspot_step(struct skl_script_reader* reader) {
  struct hotspot_state* state = hotspot_state_of(reader);
  const __u64 pc = reader->native.pc;
  if (!hotspot_is_code(reader, pc)) return pc ? SKL_SCRIPT_COMPLETE : (int)state->failure;
  if (reader->native.interrupted) {
    const int result = hotspot_step_interrupted(reader);
    state->has_registers = 0;
    return result;
  }
  if (hotspot_is_interpreter(reader, pc))
    return pc == state->first_pc ? hotspot_step_calling_interpreter(reader) : hotspot_step_interpreted(reader, 0);
  /* This is hotspot_step_caller for nearly all frames. */
  struct hotspot_memo site;
  if (hotspot_recall(reader, pc, &site) && site.details >> 16 == ((__u64)state->code_stamp << 16 | HOTSPOT_COMPILED)) {
    reader->key = site.key;
    const __u64 record = reader->native.sp + 8ULL * (__u16)site.details - 16;
    return hotspot_found(reader, hotspot_leave_record(reader, record), SKL_UNKNOWN_POSITION);
  }
  if (hotspot_code_offset(reader, pc) == hotspot_process_of(reader)->call_stub_return)
    return hotspot_leave_call_stub(reader);
  return hotspot_step_caller(reader);
}
