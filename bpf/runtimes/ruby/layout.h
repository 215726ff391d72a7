/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Where CRuby keeps things. */
#pragma once

#include "abi/script_reader.h"
#include "abi/thread_locals.h"

/* Offsets are named STRUCT_FIELD. STRUCT_bytes covers those that we read, and all of a frame and of a line's entry. */
SKL_LAYOUT ruby_layout {
  __u64 symbols; /* the address of ruby_global_symbols in the file, or 0 if that is not known */
  struct skl_thread_locals thread_locals;
  __u16 version; /* 304 */
  __u8 context_stack, context_stack_words, context_frame, context_thread, thread_context;
  __u8 frame_pc, frame_iseq, frame_environment, frame_bytes;
  __u8 iseq_body;
  __u8 body_size, body_instructions, body_path, body_label, body_first_line;
  __u8 body_lines, body_line_count, body_line_index, body_bytes;
  __u8 line_bytes;
  __u8 text_length, text_pointer, text_embedded, array_pointer, array_embedded;
  __u8 method_definition, method_id, method_owner, method_bytes, definition_id;
  __u8 class_name, class_attached; /* 0 up to 3.2, where they are instance variables */
  __u16 singleton_flag;
};

enum {
  RUBY_TYPE_MASK = 0x1f,
  RUBY_TYPE_CLASS = 2,
  RUBY_TYPE_MODULE = 3,
  RUBY_TYPE_STRING = 5,
  RUBY_TYPE_ARRAY = 7,
  RUBY_KIND_MASK = 0xf01f,
  RUBY_KIND_VARIABLES = 0x201a,
  RUBY_KIND_METHOD = 0x601a,
  RUBY_KIND_ISEQ = 0x701a,
  RUBY_FROZEN_FLAG = 1 << 11,
  RUBY_EMBEDDING_FLAG = 1 << 13, /* set if an array's elements are in the object, and if a string's are not */
  RUBY_ENVIRONMENT_LOCAL = 2,
  RUBY_FRAME_FINISH = 0x20,
  RUBY_FRAME_NATIVE = 0x80,
  RUBY_FRAME_KIND_MASK = 0x7fff0001,
  RUBY_FRAME_NATIVE_METHOD = 0x55550001,
  RUBY_FRAME_DUMMY = 0x79990001,
  RUBY_IS_SINGLETON = 1 << 16, /* added to the version of such a method's code */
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
