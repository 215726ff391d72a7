/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* CRuby's frames. Methods that are written in C are left to the native stack. */
#pragma once

#include "abi/script_reader.h"

/* Offsets are named STRUCT_FIELD. STRUCT_bytes covers those that we read, and all of a frame and of a line's entry. */
SKL_LAYOUT ruby_layout {
  __u16 version; /* 304 */
  __u8 context_stack, context_stack_words, context_frame, context_thread, thread_context;
  __u8 frame_pc, frame_iseq, frame_environment, frame_bytes;
  __u8 iseq_body;
  __u8 body_size, body_instructions, body_path, body_label, body_first_line;
  __u8 body_lines, body_line_count, body_line_index, body_bytes;
  __u8 line_bytes;
  __u8 text_length, text_pointer, text_embedded, array_pointer, array_embedded;
};

enum {
  RUBY_TYPE_MASK = 0x1f,
  RUBY_TYPE_STRING = 5,
  RUBY_TYPE_ARRAY = 7,
  RUBY_KIND_MASK = 0xf01f,
  RUBY_KIND_ISEQ = 0x701a,
  RUBY_EMBEDDING_FLAG = 1 << 13, /* set if an array's elements are in the object, and if a string's are not */
  RUBY_FRAME_FINISH = 0x20,
  RUBY_FRAME_NATIVE = 0x80,
};

/* The index of an iseq's lines has a rank for each of its first positions, and then blocks of bits. */
enum {
  RUBY_RANKED_POSITIONS = 54,
  RUBY_RANKS_PER_WORD = 9,
  RUBY_BLOCK_POSITIONS = 512,
  RUBY_BLOCK_BYTES = 80,
  RUBY_BLOCK_BITS_AT = 16,
};

SKL_INLINE const struct ruby_layout* ruby_layout_of(const struct skl_script_reader* reader) {
  return (const struct ruby_layout*)&reader->layout;
}

/* Whether this variable holds an execution context that its thread is running. If so, sets where its frames are. */
SKL_GLOBAL int ruby_try_variable(struct skl_script_reader* reader, __u64 variable) {
  if (!reader) return 0;
  const struct ruby_layout* layout = ruby_layout_of(reader);
  const __u64 context = skl_read_pointer(reader, variable);
  if (context < SKL_PAGE_BYTES || context % 8 || !skl_read_object(reader, context, layout->context_thread + 8ULL))
    return 0;
  const __u64 stack = skl_object_field(reader, layout->context_stack);
  const __u64 bytes = skl_object_field(reader, layout->context_stack_words) * 8;
  const __u64 frame = skl_object_field(reader, layout->context_frame);
  if (frame - stack >= bytes ||
      skl_read_pointer(reader, skl_object_field(reader, layout->context_thread) + layout->thread_context) != context)
    return 0;
  reader->frame = frame;
  reader->frames_end = stack + bytes - layout->frame_bytes; /* the outermost is a dummy */
  return 1;
}

/* The context is in a thread-local variable, which newer versions do not export. Such variables of the program and
 * its first libraries lie next to the thread pointer. */
SKL_GLOBAL int ruby_begin(struct skl_script_reader* reader) {
  enum { WORDS_SEARCHED = 64, PAUSE_NS = 200000 };
  if (!reader) return SKL_SCRIPT_BAD_FRAME;
  struct skl_script_thread* thread = skl_remembered_thread(reader);
  if (thread->found && ruby_try_variable(reader, thread->found)) return SKL_SCRIPT_GOES_ON;
  if (reader->time < thread->next_search) return SKL_SCRIPT_NO_THREAD;
  thread->found = reader->task.thread_pointer;
  SKL_NO_UNROLL
  for (int i = 0; i < WORDS_SEARCHED; ++i) {
    thread->found = SKL_ARM64 ? thread->found + 8 : thread->found - 8;
    if (ruby_try_variable(reader, thread->found)) return SKL_SCRIPT_GOES_ON;
  }
  thread->found = 0;
  thread->next_search = reader->time + PAUSE_NS;
  return SKL_SCRIPT_NO_THREAD;
}

/* Finds the characters of the code's label or path, and mixes them into reader->hash. */
SKL_GLOBAL int ruby_read_text(struct skl_script_reader* reader, __u64 address, int is_file) {
  if (!reader) return SKL_SCRIPT_BAD_FRAME;
  const struct ruby_layout* layout = ruby_layout_of(reader);
  if (!skl_read_text_object(reader, address, layout->array_pointer + 8ULL)) return SKL_SCRIPT_UNREADABLE;
  __u64 flags = skl_text_field(reader, 0);
  if ((flags & RUBY_TYPE_MASK) == RUBY_TYPE_ARRAY) { /* the path as it was given, and the real one, if it is a file's */
    const __u64 paths =
        flags & RUBY_EMBEDDING_FLAG ? address + layout->array_embedded : skl_text_field(reader, layout->array_pointer);
    address = skl_read_pointer(reader, paths + 8);
    if (address < SKL_PAGE_BYTES) address = skl_read_pointer(reader, paths);
    if (!skl_read_text_object(reader, address, layout->array_pointer + 8ULL)) return SKL_SCRIPT_UNREADABLE;
    flags = skl_text_field(reader, 0);
  }
  __u64 bytes = skl_text_field(reader, layout->text_length);
  __u64 characters = skl_text_field(reader, layout->text_pointer);
  if (!(flags & RUBY_EMBEDDING_FLAG)) {
    characters = address + layout->text_embedded;
    if (layout->text_embedded == layout->text_length) bytes = flags >> 14 & 31;
  }
  skl_set_part(&reader->parts[is_file ? SKL_CODE_FILE : SKL_CODE_NAME], characters, bytes, 0);
  if ((flags & RUBY_TYPE_MASK) != RUBY_TYPE_STRING || bytes >> 24) return SKL_SCRIPT_BAD_FRAME;
  return skl_hash_text(reader, characters, bytes) ? SKL_SCRIPT_GOES_ON : SKL_SCRIPT_UNREADABLE;
}

/* Takes the body from reader->object, and its names from reader->parts. */
SKL_GLOBAL int ruby_send_code(struct skl_script_reader* reader) {
  if (!reader) return SKL_SCRIPT_BAD_FRAME;
  const struct ruby_layout* layout = ruby_layout_of(reader);
  const __u64 size = reader->code_bytes / 8;
  const __u64 index_bytes =
      size < RUBY_RANKED_POSITIONS
          ? (size + RUBY_RANKS_PER_WORD - 1) / RUBY_RANKS_PER_WORD * 8
          : RUBY_RANKED_POSITIONS / RUBY_RANKS_PER_WORD * 8ULL +
                (size - RUBY_RANKED_POSITIONS + RUBY_BLOCK_POSITIONS - 1) / RUBY_BLOCK_POSITIONS * RUBY_BLOCK_BYTES;
  const __u64 line_count = (__u32)skl_object_field(reader, layout->body_line_count);
  skl_set_part(&reader->parts[SKL_CODE_LINES], skl_object_field(reader, layout->body_lines),
               line_count * layout->line_bytes, layout->line_bytes);
  skl_set_part(&reader->parts[SKL_CODE_INDEX], skl_object_field(reader, layout->body_line_index), index_bytes, 0);
  reader->parts[SKL_CODE_SCOPE].bytes = 0;
  /* Up to 3.1 it is a Ruby integer. */
  reader->first_line = (__u32)skl_object_field(reader, layout->body_first_line) >> (layout->version <= 301);
  reader->version = layout->version;
  return skl_send_code(reader);
}

SKL_GLOBAL int ruby_read_code(struct skl_script_reader* reader, __u64 iseq) {
  if (!reader) return SKL_SCRIPT_BAD_FRAME;
  const struct ruby_layout* layout = ruby_layout_of(reader);
  if (!skl_read_object(reader, iseq, layout->iseq_body + 8ULL)) return SKL_SCRIPT_UNREADABLE;
  if ((skl_object_field(reader, 0) & RUBY_KIND_MASK) != RUBY_KIND_ISEQ) return SKL_SCRIPT_BAD_FRAME;
  if (!skl_read_object(reader, skl_object_field(reader, layout->iseq_body), layout->body_bytes))
    return SKL_SCRIPT_UNREADABLE;
  reader->code_address = iseq;
  reader->code_start = skl_object_field(reader, layout->body_instructions);
  reader->code_bytes = 8ULL * (__u32)skl_object_field(reader, layout->body_size);

  const __u64 path = skl_object_field(reader, layout->body_path);
  if (path != reader->file_address) {
    reader->hash = 0;
    const int result = ruby_read_text(reader, path, 1);
    if (result != SKL_SCRIPT_GOES_ON) return result;
    reader->file_address = path;
    reader->file_hash = reader->hash;
  }
  reader->hash = skl_mix(skl_mix(reader->task.salt ^ reader->file_hash, reader->code_start),
                         reader->code_bytes << 32 | (__u32)skl_object_field(reader, layout->body_first_line));
  const int result = ruby_read_text(reader, skl_object_field(reader, layout->body_label), 0);
  if (result != SKL_SCRIPT_GOES_ON) return result;
  return skl_is_known_code(reader) ? SKL_SCRIPT_GOES_ON : ruby_send_code(reader);
}

SKL_INLINE int ruby_step(struct skl_script_reader* reader) {
  const struct ruby_layout* layout = ruby_layout_of(reader);
  const __u64 frame = reader->frame;
  if (frame >= reader->frames_end) return frame == reader->frames_end ? SKL_SCRIPT_COMPLETE : SKL_SCRIPT_BAD_FRAME;
  if (!skl_read_frame(reader, frame, layout->frame_bytes, SKL_CALLERS_ABOVE)) return SKL_SCRIPT_UNREADABLE;
  reader->frame += layout->frame_bytes;
  const __u64 iseq = skl_frame_field(reader, frame, layout->frame_iseq);
  const __u64 pc = skl_frame_field(reader, frame, layout->frame_pc);
  if (!iseq || !pc) return SKL_SCRIPT_GOES_ON;
  const __u64 flags = skl_read_pointer(reader, skl_frame_field(reader, frame, layout->frame_environment));
  if (!(flags & 1)) return SKL_SCRIPT_BAD_FRAME;
  if (flags & RUBY_FRAME_NATIVE) return SKL_SCRIPT_GOES_ON;

  const int result = iseq == reader->code_address ? SKL_SCRIPT_GOES_ON : ruby_read_code(reader, iseq);
  if (result != SKL_SCRIPT_GOES_ON) return result;
  if (!reader->code_bytes) return SKL_SCRIPT_GOES_ON; /* stands for an extension that is being loaded */
  reader->found.is_entry = (flags & RUBY_FRAME_FINISH) != 0;
  /* `pc` is past the instruction being run. Compiled code sets it only before a call. */
  const __u64 next = pc - reader->code_start;
  if (next > reader->code_bytes)
    return reader->count ? SKL_SCRIPT_BAD_FRAME : skl_found_frame(reader, SKL_UNKNOWN_POSITION);
  return skl_found_frame(reader, next ? next / 8 - 1 : 0);
}
