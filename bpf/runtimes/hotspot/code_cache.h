/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* From an address in the code cache to its blob, and to the methods that are inlined there. */
#pragma once

#include "runtimes/hotspot/methods.h"

SKL_INLINE __u64 hotspot_code_offset(const struct skl_script_reader* reader, __u64 pc) {
  return pc - reader->task.process.vm_code.start;
}
SKL_INLINE bool hotspot_is_code(const struct skl_script_reader* reader, __u64 pc) {
  return hotspot_code_offset(reader, pc) < reader->task.process.vm_code.bytes;
}
SKL_INLINE bool hotspot_is_interpreter(const struct skl_script_reader* reader, __u64 pc) {
  const struct hotspot_process* process = hotspot_process_of(reader);
  return hotspot_code_offset(reader, pc) - process->interpreter < process->interpreter_bytes;
}

/* All ones unless it is 0. A branch would multiply the verifier's paths. */
SKL_INLINE __u64 hotspot_mask_if(__u16 value) {
  __s64 negated = -(__s64)value;
  SKL_OPAQUE(negated);
  return (__u64)(negated >> 63);
}

/* Of the blob in reader->object. */
SKL_INLINE __u64 hotspot_part_of(struct skl_script_reader* reader, const struct hotspot_part* part) {
  const __u64 has_pointer = hotspot_mask_if(part->pointer);
  const __u64 base = (skl_object_field(reader, part->pointer) & has_pointer) +
                     (hotspot_state_of(reader)->blob & ~has_pointer) +
                     ((__u32)skl_object_field(reader, part->section) & hotspot_mask_if(part->section));
  return base + (skl_object_field(reader, part->offset) & ((1ULL << (part->offset_bytes & 7) * 8) - 1));
}

/* A heap's map has a byte for each segment, which says how far back to look for the start of its block. */
SKL_GLOBAL int hotspot_find_block(struct skl_script_reader* reader, __u64 pc) {
  enum { FREE = 0xff, MOST_HOPS = 128 };
  if (!reader) return SKL_SCRIPT_BAD_FRAME;
  const struct hotspot_process* process = hotspot_process_of(reader);
  const __u64 offset = hotspot_code_offset(reader, pc), shift = hotspot_layout_of(reader)->segment_shift & 15;
  __u64 heap = process->heaps[0], map = process->segment_maps[0];
  for (int i = 1; i < HOTSPOT_HEAPS && offset >= process->heaps[i]; ++i) {
    heap = process->heaps[i];
    map = process->segment_maps[i];
  }
  __u64 segment = (offset - heap) >> shift;
  SKL_NO_UNROLL
  for (int i = 0; i < MOST_HOPS; ++i) {
    __u8 back = FREE;
    if (!skl_read(reader, &back, 1, map + segment) || back == FREE) break;
    segment -= back;
    if (back) continue;
    hotspot_state_of(reader)->blob = reader->task.process.vm_code.start + heap + (segment << shift);
    return SKL_SCRIPT_GOES_ON;
  }
  return SKL_SCRIPT_BAD_FRAME;
}

SKL_GLOBAL int hotspot_find_blob(struct skl_script_reader* reader, __u64 pc) {
  if (!reader || hotspot_find_block(reader, pc) != SKL_SCRIPT_GOES_ON) return SKL_SCRIPT_BAD_FRAME;
  const struct hotspot_layout* layout = hotspot_layout_of(reader);
  struct hotspot_state* state = hotspot_state_of(reader);
  state->blob += layout->block_bytes;
  if (!skl_read_object(reader, state->blob, layout->nmethod_bytes)) return SKL_SCRIPT_UNREADABLE;
  state->blob_bytes = (__u32)skl_object_field(reader, layout->blob_size);
  if (pc - state->blob >= state->blob_bytes) return SKL_SCRIPT_BAD_FRAME;
  const __u64 frame_words = (__u32)skl_object_field(reader, layout->blob_frame_size);
  state->frame_bytes = frame_words >> 16 ? 0 : 8 * frame_words; /* a stub may have -1 */
  state->code = hotspot_part_of(reader, &layout->code);
  state->is_nmethod = (__u16)skl_object_field(reader, layout->blob_header_size) == layout->nmethod_bytes;
  state->method = skl_object_field(reader, layout->nmethod_method);
  state->compile_id = (__u32)skl_object_field(reader, layout->nmethod_compile_id);
  state->metadata = hotspot_part_of(reader, &layout->metadata);
  state->scopes = hotspot_part_of(reader, &layout->scopes);
  state->pcs = hotspot_part_of(reader, &layout->pcs);
  state->pc_count = (__u32)(hotspot_part_of(reader, &layout->pcs_end) - state->pcs) / HOTSPOT_PC_DESC_BYTES;
  return SKL_SCRIPT_GOES_ON;
}

#define HOTSPOT_PC_DESCS (SKL_OBJECT_BYTES / HOTSPOT_PC_DESC_BYTES)

/* How many of the first `count` PcDescs in reader->object are for offsets up to this one. */
SKL_GLOBAL int hotspot_count_before(struct skl_script_reader* reader, __u64 count, __s64 offset) {
  if (!reader) return 0;
  __u64 before = 0;
  for (__u64 step = HOTSPOT_PC_DESCS; step; step /= 2) {
    const __s64 its_offset = (__s32)skl_object_field(reader, (before + step - 1) * HOTSPOT_PC_DESC_BYTES);
    __u64 is_after = (__u64)(((offset - its_offset) | (__s64)(count - before - step)) >> 63);
    SKL_OPAQUE(is_after);
    before += step & ~is_after;
  }
  return (int)before;
}

/* Narrows the PcDescs from state->low to state->high by reading those around `guess`. */
SKL_GLOBAL int hotspot_narrow_scopes(struct skl_script_reader* reader, __u64 offset, __u64 guess) {
  if (!reader) return 0;
  struct hotspot_state* state = hotspot_state_of(reader);
  __u64 first = guess - HOTSPOT_PC_DESCS / 2;
  if (first - state->low >= state->high - state->low) first = state->low;
  __u64 count = state->high - first;
  if (count > HOTSPOT_PC_DESCS) count = HOTSPOT_PC_DESCS;
  if (!skl_read_object(reader, state->pcs + first * HOTSPOT_PC_DESC_BYTES, count * HOTSPOT_PC_DESC_BYTES)) return 0;
  const __u64 before = (__u32)hotspot_count_before(reader, count, (__s64)offset);
  if (before < count) {
    state->scope = (__u32)skl_object_field(reader, before * HOTSPOT_PC_DESC_BYTES + 4);
    state->high = first + before;
  }
  if (before) state->low = first + before;
  return 1;
}

/* A PcDesc gives the scope of the instructions that end at its offset. This takes the first after `pc`, as the JVM's
 * own profilers do, and starts its search where that would be if they were spread evenly. */
SKL_GLOBAL int hotspot_find_scope(struct skl_script_reader* reader, __u64 pc, __u64 code_bytes) {
  if (!reader) return SKL_SCRIPT_BAD_FRAME;
  struct hotspot_state* state = hotspot_state_of(reader);
  const __u64 offset = (__u32)(pc - state->code);
  __u64 guess = state->pc_count * offset / (code_bytes | 1);
  if (guess >= state->pc_count) guess = state->pc_count - 1;
  state->scope = state->low = 0;
  state->high = state->pc_count;
  SKL_NO_UNROLL
  for (int i = 0; i < 16 && state->low < state->high; ++i) {
    if (!hotspot_narrow_scopes(reader, offset, guess)) return SKL_SCRIPT_UNREADABLE;
    guess = (state->low + state->high) / 2;
  }
  return SKL_SCRIPT_GOES_ON;
}

/* Leaves the next number of reader->text in state->number. */
SKL_GLOBAL int hotspot_take_number(struct skl_script_reader* reader) {
  if (!reader) return 0;
  struct hotspot_state* state = hotspot_state_of(reader);
  const __u64 at = state->number_at;
  const __u64 bytes = hotspot_unaligned(reader->text, sizeof reader->text, at);
  __u64 length = 0;
  state->number = hotspot_number(bytes, hotspot_layout_of(reader)->version, &length);
  state->number_at = at + length;
  return 0;
}

/* Makes state->scope a frame of the chain, and moves on to the scope into which it was inlined. */
SKL_GLOBAL int hotspot_read_scope(struct skl_script_reader* reader, __u64 index) {
  if (!reader) return SKL_SCRIPT_BAD_FRAME;
  struct hotspot_state* state = hotspot_state_of(reader);
  reader->text_bytes = state->number_at = 0;
  if (!skl_read(reader, reader->text, 15, state->scopes + state->scope)) return SKL_SCRIPT_UNREADABLE;
  hotspot_take_number(reader);
  /* A caller's scope is written first. */
  if (state->number >= state->scope) return SKL_SCRIPT_BAD_FRAME;
  state->scope = state->number;
  hotspot_take_number(reader);
  const __u64 method = skl_read_pointer(reader, state->metadata + 8 * (state->number - 1));
  /* Nothing else proves that scopes are still encoded in this way. */
  if (!state->scope && method != state->method) return SKL_SCRIPT_BAD_FRAME;
  hotspot_take_number(reader);
  const __u32 position = state->number ? (__u32)state->number - 1 : 0; /* 0 is the entry, before bytecode 0 */
  const int result = hotspot_find_method(reader, method);
  SKL_OPAQUE(index);
  if (index >= SKL_MAX_CHAIN_FRAMES) return SKL_SCRIPT_DEPTH_LIMIT;
  reader->chain[index].code = reader->key;
  reader->chain[index].position = position;
  return result;
}

/* Leaves in reader->key the chain of methods that state->scope stands for. */
SKL_GLOBAL int hotspot_find_chain(struct skl_script_reader* reader) {
  if (!reader) return SKL_SCRIPT_BAD_FRAME;
  struct hotspot_state* state = hotspot_state_of(reader);
  const __u64 key = skl_mix(skl_mix(reader->task.salt, state->blob), state->compile_id << 32 | state->scope);
  reader->hash = key;
  if (skl_is_known_code(reader)) return SKL_SCRIPT_GOES_ON;
  __u64 count = 0;
  SKL_NO_UNROLL
  for (; count <= SKL_MAX_CHAIN_FRAMES && state->scope; ++count) {
    const int result = hotspot_read_scope(reader, count);
    if (result != SKL_SCRIPT_GOES_ON) return result;
  }
  reader->key = key;
  return skl_send_chain(reader, count);
}

/* Leaves in reader->key what the nmethod in reader->object runs at `pc`. Its position is then unknown. */
SKL_INLINE int hotspot_name_compiled(struct skl_script_reader* reader, __u64 pc) {
  struct hotspot_state* state = hotspot_state_of(reader);
  /* The handlers are the last of its code. */
  const __u64 code_bytes = hotspot_part_of(reader, &hotspot_layout_of(reader)->deopt_handler) - state->code;
  const int result = hotspot_find_scope(reader, pc, code_bytes);
  if (result != SKL_SCRIPT_GOES_ON) return result;
  return state->scope ? hotspot_find_chain(reader) : hotspot_find_method(reader, state->method);
}

/* Likewise for any other blob. */
SKL_GLOBAL int hotspot_name_stub(struct skl_script_reader* reader) {
  if (!reader) return SKL_SCRIPT_BAD_FRAME;
  const __u64 name = skl_object_field(reader, hotspot_layout_of(reader)->blob_name);
  reader->hash = skl_mix(skl_mix(reader->task.salt, name), hotspot_state_of(reader)->blob);
  if (skl_is_known_code(reader)) return SKL_SCRIPT_GOES_ON;
  __builtin_memset(reader->parts, 0, sizeof reader->parts);
  skl_set_part(&reader->parts[SKL_CODE_NAME], name, SKL_TEXT_BYTES, 0);
  reader->first_line = 0;
  reader->version = HOTSPOT_STUB;
  return skl_send_code(reader);
}
