/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* CRuby's frames. */
#pragma once

#include "runtimes/ruby/names.h"

/* The words of reader->own. */
enum { RUBY_OWNER, RUBY_DEFINITION };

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
  /* Another variable holds the thread, which points to its context just as that does to it. */
  if (bytes >> 32 || frame - stack >= bytes ||
      skl_read_pointer(reader, skl_object_field(reader, layout->context_thread) + layout->thread_context) != context)
    return 0;
  reader->frame = frame;
  reader->frames_end = stack + bytes - layout->frame_bytes; /* the outermost is a dummy */
  return 1;
}

SKL_GLOBAL int ruby_begin(struct skl_script_reader* reader) {
  if (!reader) return SKL_SCRIPT_BAD_FRAME;
  return skl_find_thread_local(reader, &ruby_layout_of(reader)->thread_locals, ruby_try_variable);
}

/* An environment ends with its method entry, the environment around it, and its flags. */
struct ruby_environment {
  __u64 method, outer, flags;
};

SKL_INLINE bool ruby_read_environment(struct skl_script_reader* reader, __u64 address, struct ruby_environment* to) {
  return skl_read(reader, to, sizeof *to, address - __builtin_offsetof(struct ruby_environment, flags));
}

/* A block belongs to the method in which it was written. Gives what that has in the place of a method entry, or 0. */
SKL_GLOBAL __u64 ruby_method_around(struct skl_script_reader* reader, __u64 outer) {
  enum { MOST_NESTED = 32, TAGS = 3 };
  if (!reader) return 0;
  SKL_NO_UNROLL
  for (int i = 0; i < MOST_NESTED; ++i) {
    struct ruby_environment environment;
    if (!ruby_read_environment(reader, outer & ~(__u64)TAGS, &environment)) return 0;
    if (environment.flags & RUBY_ENVIRONMENT_LOCAL) return environment.method;
    outer = environment.outer;
  }
  return 0;
}

/* Sets the method's owner and definition in reader->own. They are 0 outside any method. */
SKL_GLOBAL int ruby_read_method(struct skl_script_reader* reader, __u64 method) {
  if (!reader) return SKL_SCRIPT_BAD_FRAME;
  const struct ruby_layout* layout = ruby_layout_of(reader);
  reader->own[RUBY_OWNER] = reader->own[RUBY_DEFINITION] = 0;
  if (!method) return SKL_SCRIPT_GOES_ON;
  if (!skl_read_object(reader, method, layout->method_bytes)) return SKL_SCRIPT_UNREADABLE;
  /* Once a method sets $~ or $_, they take the entry's place, and point to it. */
  if ((skl_object_field(reader, 0) & RUBY_KIND_MASK) == RUBY_KIND_VARIABLES) {
    method = skl_object_field(reader, 8);
    if (!method) return SKL_SCRIPT_GOES_ON;
    if (!skl_read_object(reader, method, layout->method_bytes)) return SKL_SCRIPT_UNREADABLE;
  }
  if ((skl_object_field(reader, 0) & RUBY_KIND_MASK) != RUBY_KIND_METHOD) return SKL_SCRIPT_GOES_ON;
  reader->own[RUBY_OWNER] = skl_object_field(reader, layout->method_owner);
  reader->own[RUBY_DEFINITION] = skl_object_field(reader, layout->method_definition);
  return SKL_SCRIPT_GOES_ON;
}

/* A method that is written in C has a name, but no file. Takes its entry from reader->object. */
SKL_GLOBAL int ruby_read_native_method(struct skl_script_reader* reader) {
  if (!reader) return SKL_SCRIPT_BAD_FRAME;
  const struct ruby_layout* layout = ruby_layout_of(reader);
  reader->hash = skl_mix(skl_mix(skl_mix(reader->task.salt, reader->own[RUBY_OWNER]), reader->own[RUBY_DEFINITION]),
                         skl_object_field(reader, layout->method_id));
  if (skl_is_known_code(reader)) return SKL_SCRIPT_GOES_ON;
  const __u64 id = skl_read_pointer(reader, reader->own[RUBY_DEFINITION] + layout->definition_id);
  int result = ruby_read_text(reader, ruby_text_of_id(reader, id), SKL_CODE_NAME);
  if (result == SKL_SCRIPT_GOES_ON) result = ruby_read_scope(reader, reader->own[RUBY_OWNER]);
  if (result != SKL_SCRIPT_GOES_ON) return result;
  reader->parts[SKL_CODE_FILE].bytes = reader->parts[SKL_CODE_LINES].bytes = reader->parts[SKL_CODE_INDEX].bytes = 0;
  reader->file_address = reader->first_line = 0;
  return skl_send_code(reader);
}

/* Takes the body from reader->object, and its names from reader->parts. */
SKL_INLINE int ruby_send_code(struct skl_script_reader* reader) {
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
  /* Up to 3.1 it is a Ruby integer. */
  reader->first_line = (__u32)skl_object_field(reader, layout->body_first_line) >> (layout->version <= 301);
  const int result = ruby_read_scope(reader, reader->own[RUBY_OWNER]);
  return result == SKL_SCRIPT_GOES_ON ? skl_send_code(reader) : result;
}

SKL_GLOBAL int ruby_read_code(struct skl_script_reader* reader, __u64 iseq) {
  if (!reader) return SKL_SCRIPT_BAD_FRAME;
  const struct ruby_layout* layout = ruby_layout_of(reader);
  if (!skl_read_object(reader, iseq, layout->iseq_body + 8ULL)) return SKL_SCRIPT_UNREADABLE;
  if ((skl_object_field(reader, 0) & RUBY_KIND_MASK) != RUBY_KIND_ISEQ) return SKL_SCRIPT_BAD_FRAME;
  if (!skl_read_object(reader, skl_object_field(reader, layout->iseq_body), layout->body_bytes))
    return SKL_SCRIPT_UNREADABLE;
  reader->code_start = skl_object_field(reader, layout->body_instructions);
  reader->code_bytes = 8ULL * (__u32)skl_object_field(reader, layout->body_size);

  const __u64 path = skl_object_field(reader, layout->body_path);
  if (path != reader->file_address) {
    reader->hash = 0;
    const int result = ruby_read_text(reader, path, SKL_CODE_FILE);
    if (result != SKL_SCRIPT_GOES_ON) return result;
    reader->file_address = path;
    reader->file_hash = reader->hash;
  }
  reader->hash = skl_mix(skl_mix(reader->task.salt ^ reader->file_hash, reader->code_start),
                         reader->code_bytes << 32 | (__u32)skl_object_field(reader, layout->body_first_line));
  reader->hash = skl_mix(reader->hash, reader->own[RUBY_OWNER]);
  const int result = ruby_read_text(reader, skl_object_field(reader, layout->body_label), SKL_CODE_NAME);
  if (result != SKL_SCRIPT_GOES_ON) return result;
  return skl_is_known_code(reader) ? SKL_SCRIPT_GOES_ON : ruby_send_code(reader);
}

SKL_INLINE int ruby_step(struct skl_script_reader* reader) {
  const struct ruby_layout* layout = ruby_layout_of(reader);
  const __u64 frame = reader->frame;
  if (frame >= reader->frames_end) return frame == reader->frames_end ? SKL_SCRIPT_COMPLETE : SKL_SCRIPT_BAD_FRAME;
  if (!skl_read_frame(reader, frame, layout->frame_bytes, SKL_CALLERS_ABOVE)) return SKL_SCRIPT_UNREADABLE;
  reader->frame += layout->frame_bytes;
  struct ruby_environment environment;
  if (!ruby_read_environment(reader, skl_frame_field(reader, frame, layout->frame_environment), &environment))
    return SKL_SCRIPT_UNREADABLE;
  const __u64 flags = environment.flags, kind = flags & RUBY_FRAME_KIND_MASK;
  if (!(flags & 1)) return SKL_SCRIPT_BAD_FRAME;
  const bool is_native = kind == RUBY_FRAME_NATIVE_METHOD;
  const __u64 iseq = skl_frame_field(reader, frame, layout->frame_iseq);
  if (is_native ? !layout->symbols : !iseq || flags & RUBY_FRAME_NATIVE || kind == RUBY_FRAME_DUMMY)
    return SKL_SCRIPT_GOES_ON;
  int result = ruby_read_method(
      reader, flags & RUBY_ENVIRONMENT_LOCAL ? environment.method : ruby_method_around(reader, environment.outer));
  if (result != SKL_SCRIPT_GOES_ON) return result;
  if (is_native) {
    result = reader->own[RUBY_DEFINITION] ? ruby_read_native_method(reader) : SKL_SCRIPT_BAD_FRAME;
    return result == SKL_SCRIPT_GOES_ON ? skl_found_frame(reader, SKL_UNKNOWN_POSITION) : result;
  }

  /* The same code has another name under another owner. */
  const __u64 proof = skl_mix(0, reader->own[RUBY_OWNER]) + reader->walks;
  if (!skl_recall_code(reader, iseq, proof)) {
    result = ruby_read_code(reader, iseq);
    if (result != SKL_SCRIPT_GOES_ON) return result;
    skl_remember_code(reader, iseq, proof);
  }
  if (!reader->code_bytes) return SKL_SCRIPT_GOES_ON; /* stands for an extension that is being loaded */
  reader->found.is_entry = (flags & RUBY_FRAME_FINISH) != 0;
  /* `pc` is past the instruction being run. Compiled code sets it only before a call: until then it is anything. */
  const __u64 next = skl_frame_field(reader, frame, layout->frame_pc) - reader->code_start;
  if (next > reader->code_bytes)
    return reader->count ? SKL_SCRIPT_BAD_FRAME : skl_found_frame(reader, SKL_UNKNOWN_POSITION);
  return skl_found_frame(reader, next ? next / 8 - 1 : 0);
}
