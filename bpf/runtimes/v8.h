/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* V8's frames, on x86-64 without pointer compression. It alternates with the native walk.
 *
 * All of V8's code keeps frame pointers, and a frame holds either a mark of its type or its function. The garbage
 * collector keeps the stack right, so nothing is looked up by an address that it may have moved. What compiled code has
 * inlined, and which line an offset in a script is on, is left to userspace/capture/runtimes/v8/frames.cpp. */
#pragma once

#include "abi/script_reader.h"

/* Offsets are named CLASS_FIELD, and count from the start of an object. */
SKL_LAYOUT v8_layout {
  __u64 outermost_types; /* a bit for each type of frame that C++ may have called */
  __u16 first_non_string_type;
  __u16 shared_type, script_type, debug_info_type, scope_type, bytecode_type, code_type, interpreter_data_type;
  __u8 map_type, function_shared;
  __u8 shared_data, shared_name, shared_script, shared_number;
  __u8 script_name, script_id, debug_info_script;
  __u8 scope_locals, scope_variables;
  __u8 scope_position; /* 0 if it follows the names */
  __u8 array_length, array_data;
  __u8 bytecode_positions, bytecode_data, code_data;
  __u8 string_length, string_data, string_first, string_second, string_external_data;
};

/* Sent as the index of a function's code. Its first line is then an offset in its script. */
struct v8_function_notes {
  __u64 script;
  __u32 script_id;
  __u32 number; /* within the script */
  __u64 bytecode_bytes;
};

/* In the position_high of a function's frame: the position is an address in compiled code, not an offset in bytecode.
 */
#define V8_IS_COMPILED 0x8000
/* The position of a native frame. Below these is why a function's frame could not be read: a skl_script_end. */
enum {
  V8_NATIVE = 0,
  V8_TYPED = 256, /* a stub, WebAssembly or a regular expression */
  /* The sampled address, whose code may have no frame of its own. If so, the next frame sent is its caller, with the
   * address from the top of the stack. If not, the next is the same frame again, and that address means nothing. */
  V8_SAMPLED,
};

enum {
  V8_SEQUENTIAL_STRING = 0,
  V8_CONS_STRING = 1,
  V8_EXTERNAL_STRING = 2,
  V8_SLICED_STRING = 3,
  V8_THIN_STRING = 5,
  V8_STRING_SHAPE = 7,
  V8_ONE_BYTE_STRING = 8,
  V8_UNCACHED_STRING = 16,
};

/* Below a frame pointer. */
enum { V8_FRAME_MARK = 8, V8_FRAME_FUNCTION = 16, V8_FRAME_BYTECODE = 32, V8_FRAME_OFFSET = 40 };
enum { V8_OFFSET_REGISTER = 9, V8_BYTECODE_REGISTER = 12 };
/* Our uses of reader->own. */
enum { V8_STACK_TOP, V8_IS_TURN_OVER, V8_IS_FIRST, V8_IS_INTERPRETED, V8_HAS_NEWS, V8_NEXT_WAKE, V8_REST_OF_NAME };

#define V8_UNKNOWN_TYPE 0x10000
#define V8_NOT_A_FUNCTION 128 /* beside the values of skl_script_end */
#define V8_MOST_NAME_PIECES 16
#define V8_LARGEST_FRAME (1 << 20)
#define V8_LARGEST_BYTECODE (1 << 24)
/* A frame is taken for the same as one with the same words that was on a stack so recently. To prove that wrong, a full
 * collection would have to free the code, and other code take all of its addresses, in that time; they can in 5 ms.
 * In case they did, each frame is read again once in 2^V8_REREAD_BITS ns. */
#define V8_TRUSTED_NS 1500000
#define V8_REREAD_BITS 25
#define V8_LEAST_NS_BETWEEN_WAKES 10000000

SKL_INLINE const struct v8_layout* v8_layout_of(const struct skl_script_reader* reader) {
  return (const struct v8_layout*)&reader->layout;
}

/* A pointer to an object is its address plus 1. A small integer is the upper half of a word. */
SKL_INLINE bool v8_is_object(__u64 word) { return (word & 0xffff800000000007ULL) == 1 && word > 0xffff; }
SKL_INLINE __u32 v8_integer(__u64 word) { return (__u32)(word >> 32); }
SKL_INLINE __u64 v8_read_field(struct skl_script_reader* reader, __u64 object, __u64 offset) {
  return skl_read_pointer(reader, object - 1 + offset);
}

/* An object that is being moved has its new address in place of its map. This follows it there, and gives its type.
 * A string may have another shape in its new place, and so must be read from there. Any other object is intact. */
SKL_INLINE int v8_follow(struct skl_script_reader* reader, __u64* object) {
  if (!v8_is_object(*object)) return V8_UNKNOWN_TYPE;
  __u64 map = v8_read_field(reader, *object, 0);
  if (map && map % 8 == 0) {
    *object = map + 1;
    map = skl_read_pointer(reader, map);
  }
  __u16 type = 0;
  if (!v8_is_object(map) || !skl_read(reader, &type, sizeof type, map - 1 + v8_layout_of(reader)->map_type))
    return V8_UNKNOWN_TYPE;
  return type;
}

SKL_GLOBAL int v8_type_of(struct skl_script_reader* reader, __u64 object) {
  return reader ? v8_follow(reader, &object) : V8_UNKNOWN_TYPE;
}

/* Finds the characters of a name or a file. The part stays empty if this is no string, or a file in several pieces.
 * A name in several, as V8 makes of `a.b = function`, gives its first and leaves the others in own[V8_REST_OF_NAME]. */
SKL_GLOBAL int v8_find_text(struct skl_script_reader* reader, __u64 string, __u64 part) {
  if (!reader || part > SKL_CODE_FILE) return 0;
  const struct v8_layout* layout = v8_layout_of(reader);
  skl_set_part(&reader->parts[part], 0, 0, 1);
  if (part == SKL_CODE_NAME) reader->own[V8_REST_OF_NAME] = 0;
  int type = v8_follow(reader, &string);
  if (type >= layout->first_non_string_type) return 0;
  __u64 length = v8_integer(v8_read_field(reader, string, layout->string_length - 4U));
  __u64 skipped = 0;
  const int shape = type & V8_STRING_SHAPE;
  if (shape == V8_SLICED_STRING) skipped = v8_integer(v8_read_field(reader, string, layout->string_second));
  if (shape != V8_SEQUENTIAL_STRING && shape != V8_EXTERNAL_STRING) {
    __u64 first = v8_read_field(reader, string, layout->string_first);
    type = v8_follow(reader, &first);
    const __u64 first_length = v8_integer(v8_read_field(reader, first, layout->string_length - 4U));
    if (type >= layout->first_non_string_type) return 0;
    if (first_length < skipped + length) {
      if (shape != V8_CONS_STRING || part != SKL_CODE_NAME) return 0;
      reader->own[V8_REST_OF_NAME] = v8_read_field(reader, string, layout->string_second);
      length = first_length;
    }
    string = first;
  }
  __u64 characters = string - 1 + layout->string_data;
  if ((type & (V8_STRING_SHAPE | V8_UNCACHED_STRING)) == V8_EXTERNAL_STRING)
    characters = v8_read_field(reader, string, layout->string_external_data);
  else if ((type & V8_STRING_SHAPE) != V8_SEQUENTIAL_STRING)
    return 0;
  const __u64 width = type & V8_ONE_BYTE_STRING ? 1 : 2;
  skl_set_part(&reader->parts[part], characters + skipped * width, length * width, width);
  return length != 0;
}

/* Finds a function's name, or the one that V8 has inferred for it, and where in its script it starts. */
SKL_INLINE void v8_read_scope(struct skl_script_reader* reader, __u64 scope) {
  enum { HAS_CLASS_VARIABLE = 1 << 10, HAS_NAME = 3 << 12, HAS_INFERRED_NAME = 1 << 14, MOST_LISTED_LOCALS = 74 };
  const struct v8_layout* layout = v8_layout_of(reader);
  __u64 flags = v8_read_field(reader, scope, 8);
  if (!(__u32)flags) flags >>= 32; /* older versions have them as a tagged integer */
  const __u64 locals = v8_integer(v8_read_field(reader, scope, layout->scope_locals));
  __u64 at = layout->scope_variables + 8 * (locals + (locals > MOST_LISTED_LOCALS ? 1 : locals));
  if (flags & HAS_CLASS_VARIABLE) at += 8;
  int is_named = 0;
  if (flags & HAS_NAME) {
    is_named = v8_find_text(reader, v8_read_field(reader, scope, at), SKL_CODE_NAME);
    at += 16;
  }
  if (flags & HAS_INFERRED_NAME) {
    if (!is_named) v8_find_text(reader, v8_read_field(reader, scope, at), SKL_CODE_NAME);
    at += 8;
  }
  reader->first_line = v8_integer(v8_read_field(reader, scope, layout->scope_position ? layout->scope_position : at));
}

/* Leaves in reader->code_start the bytecode that a SharedFunctionInfo's data leads to, or 0. */
SKL_GLOBAL int v8_find_bytecode(struct skl_script_reader* reader, __u64 data) {
  if (!reader) return 0;
  const struct v8_layout* layout = v8_layout_of(reader);
  int type = v8_type_of(reader, data);
  if (type == layout->code_type) type = v8_type_of(reader, data = v8_read_field(reader, data, layout->code_data));
  if (type == layout->interpreter_data_type) type = v8_type_of(reader, data = v8_read_field(reader, data, 8));
  reader->code_start = type == layout->bytecode_type ? data : 0;
  return 0;
}

/* A name has one width, so of one whose pieces differ in that, only the end is kept. */
SKL_INLINE bool v8_copy_name(struct skl_script_reader* reader, __u64* used) {
  /* The counter is spilled, and early Linux 5.15 follows only spills of 8 bytes. */
  SKL_NO_UNROLL
  for (__u64 piece = 0; piece < V8_MOST_NAME_PIECES; ++piece) {
    if (reader->code.width[SKL_CODE_NAME] != reader->parts[SKL_CODE_NAME].width) *used = 0;
    if (!skl_copy_part(reader, SKL_CODE_NAME, SKL_MAX_NAME_BYTES, used)) return false;
    if (!reader->own[V8_REST_OF_NAME] || *used >= SKL_MAX_NAME_BYTES) break;
    v8_find_text(reader, reader->own[V8_REST_OF_NAME], SKL_CODE_NAME);
  }
  if (*used > SKL_MAX_NAME_BYTES) *used = SKL_MAX_NAME_BYTES;
  reader->code.bytes[SKL_CODE_NAME] = (__u16)*used;
  return true;
}

/* Copies the parts, and then the notes. */
SKL_GLOBAL int v8_send_parts(struct skl_script_reader* reader, __u64 script) {
  if (!reader) return SKL_SCRIPT_BAD_FRAME;
  const struct v8_layout* layout = v8_layout_of(reader);
  const struct v8_function_notes notes = {script, v8_integer(v8_read_field(reader, script, layout->script_id)),
                                          (__u32)skl_object_field(reader, layout->shared_number), reader->code_bytes};
  __u64* used = &reader->hash;
  *used = reader->code.bytes[SKL_CODE_SCOPE] = 0;
  if (!v8_copy_name(reader, used) || !skl_copy_part(reader, SKL_CODE_FILE, SKL_MAX_NAME_BYTES, used))
    return SKL_SCRIPT_UNREADABLE;
  skl_copy_part(reader, SKL_CODE_LINES, SKL_MAX_LINES_BYTES, used);
  __u64 at = *used;
  SKL_OPAQUE(at);
  if (at > sizeof reader->code.data - sizeof notes) return SKL_SCRIPT_BAD_FRAME;
  __builtin_memcpy(reader->code.data + at, &notes, sizeof notes);
  reader->code.bytes[SKL_CODE_INDEX] = sizeof notes;
  reader->version = 0;
  /* However deep its frame is, the function's script must be read before it is freed. */
  reader->own[V8_HAS_NEWS] = 1;
  return skl_send_record(reader, at + sizeof notes);
}

/* Tells the collector of the function whose SharedFunctionInfo is in reader->object. */
SKL_INLINE int v8_send_function(struct skl_script_reader* reader, __u64 script) {
  const struct v8_layout* layout = v8_layout_of(reader);
  const __u64 name = skl_object_field(reader, layout->shared_name);
  reader->first_line = SKL_UNKNOWN_POSITION;
  v8_find_text(reader, name, SKL_CODE_NAME);
  if (v8_type_of(reader, name) == layout->scope_type) v8_read_scope(reader, name);
  v8_find_text(reader, v8_read_field(reader, script, layout->script_name), SKL_CODE_FILE);

  v8_find_bytecode(reader, skl_object_field(reader, layout->shared_data));
  reader->parts[SKL_CODE_LINES].bytes = 0;
  reader->code_bytes = 0;
  if (reader->code_start) {
    reader->code_bytes = v8_integer(v8_read_field(reader, reader->code_start, layout->array_length));
    const __u64 table = v8_read_field(reader, reader->code_start, layout->bytecode_positions);
    const __u64 length = v8_is_object(table) ? v8_read_field(reader, table, layout->array_length) : 1;
    /* One that V8 has not made is `undefined`, which has no integer there. */
    if ((__u32)length == 0)
      skl_set_part(&reader->parts[SKL_CODE_LINES], table - 1 + layout->array_data, v8_integer(length), 0);
  }
  return v8_send_parts(reader, script);
}

/* Leaves the key of a SharedFunctionInfo's function in reader->key: 0 for one that is built in. A function is known by
 * its script and its number there, so it keeps its key when it is moved or compiled again. */
SKL_GLOBAL int v8_read_shared(struct skl_script_reader* reader, __u64 shared) {
  if (!reader || !v8_is_object(shared)) return V8_NOT_A_FUNCTION;
  const struct v8_layout* layout = v8_layout_of(reader);
  if (!skl_read_object(reader, shared - 1, layout->shared_number + 4U)) return V8_NOT_A_FUNCTION;
  __u64 script = skl_object_field(reader, layout->shared_script);
  if (!v8_is_object(script)) return V8_NOT_A_FUNCTION;
  if (script != reader->file_address) {
    reader->file_address = script;
    /* A script that has moved gives its functions new keys, which a check would take for other functions. */
    const __u64 place = reader->is_checked ? 0 : script;
    reader->file_hash = skl_mix(skl_mix(reader->task.salt, place), v8_read_field(reader, script, layout->script_id));
  }
  reader->hash = skl_mix(reader->file_hash, (__u32)skl_object_field(reader, layout->shared_number));
  const bool has_code = v8_is_object(skl_object_field(reader, layout->shared_data));
  if (has_code && skl_is_known_code(reader)) return SKL_SCRIPT_GOES_ON;

  if (v8_type_of(reader, shared) != layout->shared_type) return V8_NOT_A_FUNCTION;
  int type = has_code ? v8_type_of(reader, script) : V8_UNKNOWN_TYPE;
  if (type == layout->debug_info_type)
    type = v8_type_of(reader, script = v8_read_field(reader, script, layout->debug_info_script));
  if (type == layout->script_type) return v8_send_function(reader, script);
  reader->key = 0;
  return SKL_SCRIPT_GOES_ON;
}

/* Whether this address follows the interpreter's call of a bytecode's handler: mov rcx, [r15 + r10 * 8]; call rcx. */
SKL_INLINE bool v8_is_in_interpreter(struct skl_script_reader* reader, __u64 return_address) {
  return skl_read_pointer(reader, return_address - 8) >> 16 == 0xd1ffd70c8b4bULL;
}

SKL_INLINE __u64 v8_frame_word(const struct skl_script_reader* reader, __u64 below_fp) {
  const __u64 at = reader->native.fp - below_fp;
  return at >= reader->native.sp ? skl_frame_field(reader, at, 0) : 0;
}

/* The frame's bytecode, or 0 unless it could be the interpreter's frame. */
SKL_INLINE __u64 v8_frame_bytecode(const struct skl_script_reader* reader) {
  const __u64 offset = v8_frame_word(reader, V8_FRAME_OFFSET);
  return (__u32)offset == 0 && v8_integer(offset) - 1 < V8_LARGEST_BYTECODE ? v8_frame_word(reader, V8_FRAME_BYTECODE)
                                                                            : 0;
}

/* Sets reader->key and own[V8_IS_INTERPRETED]. What was `known` of these words before still spares some reads if the
 * function turns out to be the same. */
SKL_GLOBAL int v8_read_function(struct skl_script_reader* reader, __u64 function, __u64 return_address, __u64 known) {
  if (!reader) return SKL_SCRIPT_BAD_FRAME;
  const struct v8_layout* layout = v8_layout_of(reader);
  const __u64 bytecode = v8_frame_bytecode(reader);
  if (known) skl_note_sent(reader, known);
  const int result = v8_read_shared(reader, v8_read_field(reader, function, layout->function_shared));
  if (result != SKL_SCRIPT_GOES_ON) return result;
  if (!known || known != reader->key)
    reader->own[V8_IS_INTERPRETED] = bytecode && v8_is_in_interpreter(reader, return_address);
#ifndef __bpf__
  /* The heap is read later than the stack, and another closure may have taken this one's place. */
  v8_find_bytecode(reader, skl_object_field(reader, layout->shared_data));
  if (reader->own[V8_IS_INTERPRETED] && reader->code_start != bytecode) return SKL_SCRIPT_BAD_FRAME;
#endif
  return SKL_SCRIPT_GOES_ON;
}

/* Likewise, for the frame in the window. Its words are remembered as an address, with the time at which they were last
 * met as the start. */
SKL_INLINE int v8_identify(struct skl_script_reader* reader, __u64 function, __u64 return_address) {
  const __u64 words = skl_mix(skl_mix(function, return_address), v8_frame_bytecode(reader));
  const bool is_known = skl_recall_code(reader, words, 0);
  const __u64 last_met = reader->code_start;
  reader->own[V8_IS_INTERPRETED] = reader->code_bytes;
  if (!is_known || reader->time - last_met > V8_TRUSTED_NS || (reader->time ^ last_met) >> V8_REREAD_BITS) {
    const int result = v8_read_function(reader, function, return_address, is_known ? reader->key : 0);
    if (result != SKL_SCRIPT_GOES_ON) return result;
  }
  reader->code_start = reader->time;
  reader->code_bytes = reader->own[V8_IS_INTERPRETED];
  skl_remember_code(reader, words, 0);
  return SKL_SCRIPT_GOES_ON;
}

/* The collector reads scripts and compiled code from the live process, so it should hear soon of code that is new. */
SKL_GLOBAL int v8_note_code(struct skl_script_reader* reader, __u64 code) {
  if (!reader) return 0;
  const __u64 hash = skl_mix(reader->task.salt, code);
  __u64 index = hash >> 40;
  SKL_OPAQUE(index);
  __u64* seen = &reader->cache[index % SKL_CACHE_WORDS]; /* a bit for each piece of code */
  reader->own[V8_HAS_NEWS] |= ~*seen >> hash % 64 & 1;
  *seen |= 1ULL << hash % 64;
  if (!reader->own[V8_HAS_NEWS] || reader->time < reader->own[V8_NEXT_WAKE]) return 0;
  reader->own[V8_HAS_NEWS] = 0;
  reader->own[V8_NEXT_WAKE] = reader->time + V8_LEAST_NS_BETWEEN_WAKES;
  reader->is_urgent = 1;
  return 0;
}

SKL_INLINE int v8_found_native(struct skl_script_reader* reader, __u64 pc, __u64 what) {
  const int result = skl_found_native(reader, pc);
  reader->found.position = (__u32)what;
  return result;
}

SKL_INLINE int v8_found_function(struct skl_script_reader* reader, __u64 return_address) {
  const struct v8_layout* layout = v8_layout_of(reader);
  const __u64* registers = reader->registers.by_dwarf_number;
  const __u64 bytecode = v8_frame_bytecode(reader);
  __u64 offset = v8_integer(v8_frame_word(reader, V8_FRAME_OFFSET));
  /* A bytecode's handler saves the offset only before a call. */
  if (reader->native.interrupted && reader->is_sampled_frame && bytecode &&
      registers[V8_BYTECODE_REGISTER] == bytecode && registers[V8_OFFSET_REGISTER] < V8_LARGEST_BYTECODE) {
    offset = registers[V8_OFFSET_REGISTER];
  } else if (!reader->own[V8_IS_INTERPRETED]) {
    reader->found.position_high = (__u16)((return_address - 1) >> 32 | V8_IS_COMPILED);
    return skl_found_frame(reader, return_address - 1);
  }
  return skl_found_frame(reader, offset < layout->bytecode_data ? 0 : offset + 1 - layout->bytecode_data);
}

/* Gives the frame in the window, or V8_NOT_A_FUNCTION if it is none of V8's. */
SKL_INLINE int v8_read_frame(struct skl_script_reader* reader, __u64 return_address) {
  const __u64 mark = v8_frame_word(reader, V8_FRAME_MARK);
  if (mark % 2 == 0) {
    if (mark == 0 || mark >= 128) return V8_NOT_A_FUNCTION;
    reader->own[V8_IS_TURN_OVER] = v8_layout_of(reader)->outermost_types >> mark / 2 & 1;
    return v8_found_native(reader, return_address - 1, V8_TYPED);
  }
  const __u64 function = v8_frame_word(reader, V8_FRAME_FUNCTION);
  if (!v8_is_object(mark) || !v8_is_object(function)) return V8_NOT_A_FUNCTION;
  const int result = v8_identify(reader, function, return_address);
  /* With two objects where they belong, this is a function's frame, whatever has become of the function. */
  if (result != SKL_SCRIPT_GOES_ON)
    return v8_found_native(reader, return_address - 1,
                           result == V8_NOT_A_FUNCTION ? (__u64)SKL_SCRIPT_BAD_FRAME : (__u64)result);
  if (!reader->key) return v8_found_native(reader, return_address - 1, V8_NATIVE);
  if (reader->count <= 1) v8_note_code(reader, reader->key + (reader->native.pc >> 12));
  return v8_found_function(reader, return_address);
}

SKL_INLINE void v8_leave_frame(struct skl_script_reader* reader) {
  const __u64 fp = reader->native.fp;
  reader->native.pc = skl_frame_field(reader, fp, 8);
  reader->native.fp = skl_frame_field(reader, fp, 0);
  reader->native.sp = fp + 16;
  reader->native.interrupted = 0;
  reader->own[V8_STACK_TOP] = 0;
}

SKL_GLOBAL int v8_begin(struct skl_script_reader* reader) {
  if (!reader) return SKL_SCRIPT_BAD_FRAME;
  reader->own[V8_STACK_TOP] = reader->own[V8_IS_TURN_OVER] = 0;
  reader->own[V8_IS_FIRST] = 1;
  return SKL_SCRIPT_GOES_ON;
}

/* For a frame that was interrupted. Before its code has pushed a frame pointer, after it has popped it, and in the many
 * builtins that never do, the frame pointer is the caller's. */
SKL_GLOBAL int v8_step_from_sampled(struct skl_script_reader* reader) {
  if (!reader) return SKL_SCRIPT_BAD_FRAME;
  const __u64 sp = reader->native.sp, pc = reader->native.pc;
  if (!skl_read_frame(reader, sp, 16, SKL_CALLERS_ABOVE)) return SKL_SCRIPT_UNREADABLE;
  if (reader->native.fp - sp < V8_FRAME_FUNCTION) {
    if (!skl_read_frame(reader, reader->native.fp, 16, SKL_CALLERS_ABOVE)) return SKL_SCRIPT_UNREADABLE;
    v8_leave_frame(reader);
    return v8_found_native(reader, pc, V8_NATIVE);
  }
  const __u64 top = skl_frame_field(reader, sp, 0);
  const __u64 return_address = top == reader->native.fp ? skl_frame_field(reader, sp, 8) : top;
  reader->own[V8_STACK_TOP] = return_address - 1 < 1ULL << 47 ? return_address : 1;
  return v8_found_native(reader, pc, V8_SAMPLED);
}

SKL_INLINE int v8_step(struct skl_script_reader* reader) {
  const __u64 fp = reader->native.fp, sp = reader->native.sp;
  const __u64 stack_top = reader->own[V8_STACK_TOP], is_first = reader->own[V8_IS_FIRST];
  if (reader->own[V8_IS_TURN_OVER]) return SKL_SCRIPT_COMPLETE;
  if (fp - sp > V8_LARGEST_FRAME || fp % 8) return is_first ? SKL_SCRIPT_BAD_FRAME : SKL_SCRIPT_COMPLETE;
  reader->own[V8_IS_FIRST] = 0;
  if (reader->native.interrupted && !stack_top) return v8_step_from_sampled(reader);

  const __u64 below = fp - sp < V8_FRAME_OFFSET ? fp - sp : (__u64)V8_FRAME_OFFSET;
  if (!skl_read_frame(reader, fp - below, below + 16, SKL_CALLERS_ABOVE)) return SKL_SCRIPT_UNREADABLE;
  const __u64 pc = reader->native.pc;
  int result = v8_read_frame(reader, stack_top ? stack_top : pc);
  if (result == V8_NOT_A_FUNCTION) {
    /* Only the native walk can tell whether this code has unwind tables. It has found none for the first frame. */
    if (!is_first && !stack_top) return SKL_SCRIPT_COMPLETE;
    reader->own[V8_IS_TURN_OVER] = 1;
    result = v8_found_native(reader, stack_top ? 0 : pc - 1, V8_NATIVE);
  }
  v8_leave_frame(reader);
  return result;
}
