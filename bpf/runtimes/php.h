/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* PHP's frames. A position is a line. */
#pragma once

#include "abi/script_reader.h"
#include "abi/thread_locals.h"

/* Offsets are named STRUCT_FIELD. STRUCT_bytes covers those that we read, and all of an instruction. */
SKL_LAYOUT php_layout {
  __u64 globals; /* the address of executor_globals in the file, or in a thread-safe build of executor_globals_offset */
  struct skl_thread_locals thread_locals; /* of a thread-safe build */
  __u16 version;                          /* 802 */
  __u16 globals_frame;
  __u8 frame_instruction, frame_function, frame_flags, frame_previous, frame_bytes;
  __u8 function_name, function_scope, function_common_bytes;
  __u8 function_instructions, function_size, function_file, function_first_line, function_bytes;
  __u8 class_name, instruction_line, instruction_bytes;
  __u8 text_type, text_length, text_data;
  __u8 generator_frame, generator_delegate, generator_placeholder;
};

enum {
  PHP_INTERNAL_FUNCTION = 1,
  PHP_USER_FUNCTION = 2,
  PHP_EVAL_CODE = 4,
  PHP_TYPE_STRING = 6,
  PHP_CALL_TOP = 1 << 17
};

/* The words of reader->own. */
enum { PHP_NEXT_GENERATOR, PHP_LISTED_GENERATORS, PHP_HAS_LEFT_FIBER };

SKL_INLINE const struct php_layout* php_layout_of(const struct skl_script_reader* reader) {
  return (const struct php_layout*)&reader->layout;
}

/* Whether this variable holds the running thread's tsrm_tls_entry, behind which its globals lie. If so, sets
 * reader->frame. A pthread_t is the thread pointer on x86-64, and a little below it on arm64. */
SKL_GLOBAL int php_try_variable(struct skl_script_reader* reader, __u64 variable) {
  enum { ENTRY_THREAD = 16 };
  if (!reader) return 0;
  const struct php_layout* layout = php_layout_of(reader);
  const __u64 entry = skl_read_pointer(reader, variable);
  if (entry < SKL_PAGE_BYTES ||
      reader->task.thread_pointer - skl_read_pointer(reader, entry + ENTRY_THREAD) >= (SKL_ARM64 ? SKL_PAGE_BYTES : 1))
    return 0;
  const __u64 globals = skl_read_pointer(reader, reader->task.process.bias + layout->globals);
  if (globals) reader->frame = skl_read_pointer(reader, entry + globals + layout->globals_frame);
  return 1;
}

SKL_GLOBAL int php_begin(struct skl_script_reader* reader) {
  if (!reader) return SKL_SCRIPT_BAD_FRAME;
  const struct php_layout* layout = php_layout_of(reader);
  reader->own[PHP_NEXT_GENERATOR] = reader->own[PHP_LISTED_GENERATORS] = reader->own[PHP_HAS_LEFT_FIBER] = 0;
  if (layout->thread_locals.words) return skl_find_thread_local(reader, &layout->thread_locals, php_try_variable);
  /* A build without thread safety has one stack. Other threads are those of libraries. */
  if (!reader->task.is_main_thread) return SKL_SCRIPT_NO_THREAD;
  reader->frame = skl_read_pointer(reader, reader->task.process.bias + layout->globals + layout->globals_frame);
  return SKL_SCRIPT_GOES_ON;
}

/* Finds the characters of the scope, the name or the file, which may be absent, and mixes them into reader->hash. */
SKL_GLOBAL int php_read_text(struct skl_script_reader* reader, __u64 address, __u64 part) {
  if (!reader || part > SKL_CODE_FILE) return SKL_SCRIPT_BAD_FRAME;
  const struct php_layout* layout = php_layout_of(reader);
  reader->parts[part].bytes = 0;
  if (!address) return SKL_SCRIPT_GOES_ON;
  if (!skl_read_text_object(reader, address, layout->text_data)) return SKL_SCRIPT_UNREADABLE;
  const __u64 bytes = skl_text_field(reader, layout->text_length);
  if ((skl_text_field(reader, layout->text_type) & 15) != PHP_TYPE_STRING || bytes >> 24) return SKL_SCRIPT_BAD_FRAME;
  skl_set_part(&reader->parts[part], address + layout->text_data, bytes, 0);
  return skl_hash_text(reader, address + layout->text_data, bytes) ? SKL_SCRIPT_GOES_ON : SKL_SCRIPT_UNREADABLE;
}

/* Of the function in reader->object. A server compiles its scripts again for each request, so the key is made of the
 * names alone. */
SKL_GLOBAL int php_read_names(struct skl_script_reader* reader, __u64 file) {
  if (!reader) return SKL_SCRIPT_BAD_FRAME;
  const struct php_layout* layout = php_layout_of(reader);
  if (!file || file != reader->file_address) {
    reader->hash = 0;
    const int result = php_read_text(reader, file, SKL_CODE_FILE);
    if (result != SKL_SCRIPT_GOES_ON) return result;
    reader->file_address = file;
    reader->file_hash = reader->hash;
  }
  reader->hash = skl_mix(reader->task.salt ^ reader->file_hash, reader->first_line);
  const __u64 name = skl_object_field(reader, layout->function_name);
  const __u64 scope = name ? skl_object_field(reader, layout->function_scope) : 0;
  const __u64 scope_name = scope ? skl_read_pointer(reader, scope + layout->class_name) : 0;
  if (scope && !scope_name) return SKL_SCRIPT_UNREADABLE;
  int result = php_read_text(reader, scope_name, SKL_CODE_SCOPE);
  if (result == SKL_SCRIPT_GOES_ON) result = php_read_text(reader, name, SKL_CODE_NAME);
  if (result != SKL_SCRIPT_GOES_ON || skl_is_known_code(reader)) return result;
  reader->parts[SKL_CODE_LINES].bytes = reader->parts[SKL_CODE_INDEX].bytes = 0;
  reader->version = layout->version;
  return skl_send_code(reader);
}

/* Leaves reader->code_address 0 for a function that is only the engine's mark. An internal one has no instructions. */
SKL_GLOBAL int php_read_code(struct skl_script_reader* reader, __u64 function) {
  if (!reader) return SKL_SCRIPT_BAD_FRAME;
  const struct php_layout* layout = php_layout_of(reader);
  const __u64 bytes = skl_within_page(function, layout->function_common_bytes, layout->function_bytes);
  if (!skl_read_object(reader, function, bytes)) return SKL_SCRIPT_UNREADABLE;
  const __u8 type = (__u8)skl_object_field(reader, 0);
  reader->code_address = reader->code_bytes = reader->first_line = 0;
  if (type == PHP_INTERNAL_FUNCTION) {
    if (!skl_object_field(reader, layout->function_name)) return SKL_SCRIPT_GOES_ON;
    reader->code_address = function;
    return php_read_names(reader, 0);
  }
  if (type != PHP_USER_FUNCTION && type != PHP_EVAL_CODE) return SKL_SCRIPT_BAD_FRAME;
  if (bytes < layout->function_bytes && !skl_read_object(reader, function, layout->function_bytes))
    return SKL_SCRIPT_UNREADABLE;
  reader->code_address = function;
  reader->code_start = skl_object_field(reader, layout->function_instructions);
  reader->code_bytes = (__u64)layout->instruction_bytes * (__u32)skl_object_field(reader, layout->function_size);
  reader->first_line = (__u32)skl_object_field(reader, layout->function_first_line);
  return php_read_names(reader, skl_object_field(reader, layout->function_file));
}

/* The generators that have delegated with `yield from` are not in the chain of frames. One placeholder, within the
 * outermost, stands for all, and each leads to the next inwards. This lists one's frame in reader->cache. */
SKL_GLOBAL int php_list_generator(struct skl_script_reader* reader) {
  if (!reader) return SKL_SCRIPT_BAD_FRAME;
  const struct php_layout* layout = php_layout_of(reader);
  if (!skl_read_object(reader, reader->own[PHP_NEXT_GENERATOR], layout->generator_placeholder))
    return SKL_SCRIPT_UNREADABLE;
  reader->own[PHP_NEXT_GENERATOR] = skl_object_field(reader, layout->generator_delegate);
  if (reader->own[PHP_NEXT_GENERATOR])
    reader->cache[reader->own[PHP_LISTED_GENERATORS]++ % SKL_CACHE_WORDS] =
        skl_object_field(reader, layout->generator_frame);
  return SKL_SCRIPT_GOES_ON;
}

SKL_INLINE int php_step(struct skl_script_reader* reader) {
  const struct php_layout* layout = php_layout_of(reader);
  if (reader->own[PHP_NEXT_GENERATOR]) return php_list_generator(reader);
  const bool has_delegated = reader->own[PHP_LISTED_GENERATORS];
  const __u64 frame =
      has_delegated ? reader->cache[--reader->own[PHP_LISTED_GENERATORS] % SKL_CACHE_WORDS] : reader->frame;
  const bool is_on_stack = !reader->own[PHP_HAS_LEFT_FIBER];
  if (!frame) return reader->last_is_entry || !is_on_stack ? SKL_SCRIPT_COMPLETE : SKL_SCRIPT_BAD_FRAME;
  if (!skl_read_frame(reader, frame, layout->frame_bytes, SKL_CALLERS_BELOW)) return SKL_SCRIPT_UNREADABLE;
  if (!has_delegated) reader->frame = skl_frame_field(reader, frame, layout->frame_previous);
  if (reader->frame == frame) return SKL_SCRIPT_BAD_FRAME;
  const __u64 function = skl_frame_field(reader, frame, layout->frame_function);
  if (!function) {
    const __u64 object = skl_frame_field(reader, frame, layout->frame_flags - 8ULL);
    if (object + layout->generator_placeholder == frame) reader->own[PHP_NEXT_GENERATOR] = object;
    return SKL_SCRIPT_GOES_ON;
  }
  if (!skl_recall_code(reader, function, reader->walks)) {
    const int result = php_read_code(reader, function);
    if (result != SKL_SCRIPT_GOES_ON) return result;
    if (reader->code_address) skl_remember_code(reader, function, reader->walks);
  }
  /* Such a mark is the base of a fiber. Those who resumed it follow, but their native frames are on another stack. */
  if (!reader->code_address) {
    reader->own[PHP_HAS_LEFT_FIBER] |= reader->count;
    return SKL_SCRIPT_GOES_ON;
  }
  if (!reader->code_bytes) {
    reader->found.is_entry = is_on_stack && !reader->frame;
    return skl_found_frame(reader, SKL_UNKNOWN_POSITION);
  }

  reader->found.is_entry =
      is_on_stack && !has_delegated && skl_frame_field(reader, frame, layout->frame_flags) & PHP_CALL_TOP;
  /* The loop keeps the running instruction in a register, and saves it only where something may look. */
  __u64 instruction = reader->task.last_saved;
  if (reader->count || instruction - reader->code_start >= reader->code_bytes ||
      (instruction - reader->code_start) % layout->instruction_bytes)
    instruction = skl_frame_field(reader, frame, layout->frame_instruction);
  __u32 line = 0;
  if (instruction - reader->code_start >= reader->code_bytes ||
      !skl_read(reader, &line, sizeof line, instruction + layout->instruction_line))
    line = SKL_UNKNOWN_POSITION;
  return skl_found_frame(reader, line);
}
