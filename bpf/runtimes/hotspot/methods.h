/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* From a Method to its class, name, signature, file and lines. */
#pragma once

#include "runtimes/hotspot/layout.h"

/* Makes the Symbol whose address is in `slot` a part of the present code. */
SKL_GLOBAL int hotspot_find_symbol(struct skl_script_reader* reader, __u64 slot, __u64 part) {
  if (!reader || part >= SKL_CODE_PARTS) return SKL_SCRIPT_BAD_FRAME;
  __u64 symbol = 0;
  if (!skl_read(reader, &symbol, sizeof symbol, slot)) return SKL_SCRIPT_UNREADABLE;
  if (!hotspot_is_pointer(symbol)) return SKL_SCRIPT_BAD_FRAME;
  if (!skl_read_text_object(reader, symbol, 8)) return SKL_SCRIPT_UNREADABLE;
  const __u64 length = (__u16)skl_text_field(reader, hotspot_layout_of(reader)->symbol_length);
  if (!length) return SKL_SCRIPT_BAD_FRAME;
  skl_set_part(&reader->parts[part], symbol + hotspot_layout_of(reader)->symbol_body, length, 0);
  return SKL_SCRIPT_GOES_ON;
}

/* Likewise, and mixes its text into reader->hash. Except in Java 8, two characters share a word with the header. */
SKL_INLINE int hotspot_hash_symbol(struct skl_script_reader* reader, __u64 slot, enum skl_code_part part) {
  const int result = hotspot_find_symbol(reader, slot, part);
  if (result != SKL_SCRIPT_GOES_ON) return result;
  const struct skl_text* text = &reader->parts[part];
  reader->hash = skl_mix(reader->hash, skl_text_field(reader, 6));
  const __u64 shared = -text->address % 8;
  return text->bytes <= shared || skl_hash_text(reader, text->address + shared, text->bytes - shared)
             ? result
             : SKL_SCRIPT_UNREADABLE;
}

/* Finds the parts that no key depends on, and sends them all. The ConstantPool is in reader->object. */
SKL_INLINE int hotspot_send_method(struct skl_script_reader* reader, __u64 entries, __u64 signature) {
  const struct hotspot_layout* layout = hotspot_layout_of(reader);
  __u16 file = (__u16)skl_object_field(reader, layout->pool_file);
  if (layout->class_file &&
      !skl_read(reader, &file, sizeof file, skl_object_field(reader, layout->pool_holder) + layout->class_file))
    return SKL_SCRIPT_UNREADABLE;
  skl_set_part(&reader->parts[SKL_CODE_FILE], 0, 0, 0);
  int result = file ? hotspot_find_symbol(reader, entries + 8ULL * file, SKL_CODE_FILE) : SKL_SCRIPT_GOES_ON;
  if (result == SKL_SCRIPT_GOES_ON) result = hotspot_find_symbol(reader, entries + 8 * signature, SKL_CODE_INDEX);
  if (result != SKL_SCRIPT_GOES_ON) return result;
  /* The process may never have touched them, if they are in its archive of classes. */
  const struct skl_text* lines = &reader->parts[SKL_CODE_LINES];
  __u8 byte = 0;
  if (lines->bytes &&
      (!skl_read(reader, &byte, 1, lines->address) || !skl_read(reader, &byte, 1, lines->address + lines->bytes - 1)))
    return SKL_SCRIPT_UNREADABLE;
  reader->first_line = 0;
  reader->version = layout->version;
  return skl_send_code(reader);
}

SKL_GLOBAL int hotspot_read_method(struct skl_script_reader* reader, __u64 method) {
  if (!reader || !hotspot_is_pointer(method)) return SKL_SCRIPT_BAD_FRAME;
  const struct hotspot_layout* layout = hotspot_layout_of(reader);
  __u64 constant = 0;
  if (!skl_read(reader, &constant, sizeof constant, method + layout->method_const)) return SKL_SCRIPT_UNREADABLE;
  if (!hotspot_is_pointer(constant)) return SKL_SCRIPT_BAD_FRAME;
  if (!skl_read_object(reader, constant, layout->const_bytes)) return SKL_SCRIPT_UNREADABLE;
  const __u64 pool = skl_object_field(reader, layout->const_pool);
  const __u64 name = (__u16)skl_object_field(reader, layout->const_name);
  const __u64 signature = (__u16)skl_object_field(reader, layout->const_signature);
  reader->code_start = constant + layout->const_bytes;
  reader->code_bytes = (__u16)skl_object_field(reader, layout->const_code_size);
  /* The lines follow the bytecode, and other tables follow them. */
  __u64 rest = 8ULL * (__u32)skl_object_field(reader, layout->const_size) - layout->const_bytes - reader->code_bytes;
  if (!hotspot_is_pointer(pool) || rest >> 24) return SKL_SCRIPT_BAD_FRAME;
  reader->hash = skl_mix(skl_mix(reader->task.salt, constant), rest << 32 | signature << 16 | reader->code_bytes);
  if (rest > SKL_MAX_LINES_BYTES) rest = SKL_MAX_LINES_BYTES;
  if (!(skl_object_field(reader, layout->const_flags) & layout->has_lines_flag)) rest = 0;
  skl_set_part(&reader->parts[SKL_CODE_LINES], reader->code_start + reader->code_bytes, rest, 0);

  if (!skl_read_object(reader, pool, layout->pool_bytes)) return SKL_SCRIPT_UNREADABLE;
  const __u64 holder = skl_object_field(reader, layout->pool_holder), entries = pool + layout->pool_bytes;
  if (!hotspot_is_pointer(holder) || name >= (__u32)skl_object_field(reader, layout->pool_length))
    return SKL_SCRIPT_BAD_FRAME;
  int result = hotspot_hash_symbol(reader, holder + layout->class_name, SKL_CODE_SCOPE);
  if (result == SKL_SCRIPT_GOES_ON) result = hotspot_hash_symbol(reader, entries + 8 * name, SKL_CODE_NAME);
  if (result != SKL_SCRIPT_GOES_ON || skl_is_known_code(reader)) return result;
  return hotspot_send_method(reader, entries, signature);
}

/* Sets reader->key, and code_start and code_bytes to the method's bytecode. */
SKL_INLINE int hotspot_find_method(struct skl_script_reader* reader, __u64 method) {
  const __u64 stamp = hotspot_state_of(reader)->method_stamp;
  struct hotspot_memo memo;
  const bool has_memo = hotspot_recall(reader, ~method, &memo);
  if (has_memo && memo.details >> 32 == stamp) {
    reader->key = memo.key;
    reader->code_start = memo.where;
    reader->code_bytes = (__u16)memo.details;
    return SKL_SCRIPT_GOES_ON;
  }
  if (has_memo) skl_note_sent(reader, memo.key);
  const int result = hotspot_read_method(reader, method);
  memo.key = reader->key;
  memo.where = reader->code_start;
  memo.details = stamp << 32 | reader->code_bytes;
  if (result == SKL_SCRIPT_GOES_ON) hotspot_remember(reader, ~method, memo);
  return result;
}
