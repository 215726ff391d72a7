/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* CPython's frames. */
#pragma once

#include "runtimes/python/layout.h"
#include "runtimes/python/tasks.h"

/* Whether this is the state of the running thread. If so, sets reader->frame. A pthread_t is the thread pointer on
 * x86-64, and a little below it on arm64. */
SKL_GLOBAL int python_try_thread(struct skl_script_reader* reader, __u64 state) {
  if (!reader) return 0;
  const struct python_layout* layout = python_layout_of(reader);
  if (!skl_read_object(reader, state, layout->thread_bytes)) return -1;
  if (reader->task.thread_pointer - skl_object_field(reader, layout->thread_id) >= SKL_PAGE_BYTES) return 0;
  reader->frame = skl_object_field(reader, layout->thread_frame);
  if (layout->version == 311 || layout->version == 312)
    reader->frame = skl_read_pointer(reader, reader->frame + layout->cframe_frame);
  if (layout->thread_base_frame && reader->frame == skl_object_field(reader, layout->thread_base_frame))
    reader->frame = 0;
  const __u64 interpreter = skl_object_field(reader, layout->thread_interpreter);
  if (layout->interpreter_freed_code)
    reader->own[PYTHON_GENERATION] =
        skl_mix(interpreter, skl_read_pointer(reader, interpreter + layout->interpreter_freed_code));
  if (reader->task.futex) {
    const __u64 gil = layout->runtime_gil ? reader->task.process.bias + layout->runtime + layout->runtime_gil
                                          : skl_read_pointer(reader, interpreter + layout->interpreter_gil);
    reader->waits_for_lock |= reader->task.futex - gil < layout->gil_bytes;
  }
  return 1;
}

/* Looks at the next state in the interpreters' lists. Returns 0 at their end, or at one of ours that has a frame: a
 * thread has a state in each interpreter that it has entered, and lends its id to those that it makes for others. */
SKL_GLOBAL int python_search_step(struct skl_script_reader* reader) {
  if (!reader) return 0;
  const struct python_layout* layout = python_layout_of(reader);
  const __u64 state = reader->own[PYTHON_THREAD], interpreter = reader->own[PYTHON_INTERPRETER];
  if (!state) {
    if (!interpreter) return 0;
    reader->own[PYTHON_THREAD] = skl_read_pointer(reader, interpreter + layout->interpreter_threads);
    reader->own[PYTHON_INTERPRETER] = skl_read_pointer(reader, interpreter + layout->interpreter_next);
    return 1;
  }
  const int is_ours = python_try_thread(reader, state);
  if (is_ours > 0) skl_remembered_thread(reader)->found = state;
  reader->own[PYTHON_THREAD] = skl_object_field(reader, layout->thread_next);
  return is_ours >= 0 && !reader->frame;
}

#define PYTHON_SEARCH_STEPS 48
SKL_GLOBAL int python_search_some(struct skl_script_reader* reader) {
  SKL_NO_UNROLL
  for (int i = 0; i < PYTHON_SEARCH_STEPS; ++i)
    if (!python_search_step(reader)) return 0;
  return 1;
}

/* The lists need no lock, so a thread that has released the GIL is found too. */
SKL_GLOBAL int python_begin(struct skl_script_reader* reader) {
  if (!reader) return SKL_SCRIPT_BAD_FRAME;
  const struct python_layout* layout = python_layout_of(reader);
  struct skl_script_thread* thread = skl_remembered_thread(reader);
  const __u64 newest =
      skl_read_pointer(reader, reader->task.process.bias + layout->runtime + layout->runtime_interpreters);
  if (thread->found && python_try_thread(reader, thread->found) <= 0) thread->found = 0;
  reader->own[PYTHON_THREAD] = reader->own[PYTHON_INTERPRETER] = 0;
  /* The thread may have gone on from this interpreter into a newer one. */
  const bool is_alone = skl_object_field(reader, layout->thread_interpreter) == newest;
  if ((!reader->frame || !is_alone) && reader->time >= thread->next_search) {
    reader->frame = 0;
    reader->own[PYTHON_INTERPRETER] = newest;
    __u64 pause_ns = 0; /* keeps searches that find nothing to about a hundredth of the thread's time */
    SKL_NO_UNROLL
    for (int i = 0; i < PYTHON_SEARCH_STEPS && python_search_some(reader); ++i) pause_ns += 500000;
    thread->next_search = reader->frame ? 0 : reader->time + pause_ns;
  }
  const __u64 found = thread->found;
  if (reader->frame && reader->own[PYTHON_INTERPRETER]) thread->found = 0;
  python_find_running_task(reader, found);
  return found ? SKL_SCRIPT_GOES_ON : SKL_SCRIPT_NO_THREAD;
}

/* The frames of a subinterpreter may have callers in an older one. */
SKL_GLOBAL int python_find_older_frames(struct skl_script_reader* reader) {
  if (!reader) return SKL_SCRIPT_BAD_FRAME;
  reader->own[PYTHON_THREAD] = 0;
  SKL_NO_UNROLL
  for (int i = 0; i < PYTHON_SEARCH_STEPS && python_search_some(reader); ++i) continue;
  return reader->frame ? SKL_SCRIPT_GOES_ON : SKL_SCRIPT_COMPLETE;
}

/* Types are known by what they hold, since a program that links with libpython may have its own copies of them. */
SKL_INLINE bool python_has_type(struct skl_script_reader* reader, __u64 type, int which) {
  if (reader->own[which] == (type ^ reader->task.salt)) return true;
  const struct python_layout* layout = python_layout_of(reader);
  if (which == PYTHON_CODE_TYPE ? skl_read_pointer(reader, type + layout->type_size) != layout->code_bytes
                                : !(skl_read_pointer(reader, type + layout->type_flags) & PYTHON_IS_TEXT))
    return false;
  reader->own[which] = type ^ reader->task.salt;
  return true;
}

/* Finds the characters of the code's name or file, and mixes them into reader->hash. */
SKL_GLOBAL int python_read_text(struct skl_script_reader* reader, __u64 address, int is_file) {
  if (!reader) return SKL_SCRIPT_BAD_FRAME;
  const struct python_layout* layout = python_layout_of(reader);
  if (!skl_read_text_object(reader, address, layout->text_ascii_data)) return SKL_SCRIPT_UNREADABLE;
  const __u64 state = skl_text_field(reader, layout->text_state) >> layout->text_kind_shift % 32;
  const __u64 width = state & 7, is_compact = state & 8, is_ascii = state & 16;
  const __u64 bytes = skl_text_field(reader, layout->text_length) * width;
  const __u64 characters = address + (is_ascii ? layout->text_ascii_data : layout->text_data);
  skl_set_part(&reader->parts[is_file ? SKL_CODE_FILE : SKL_CODE_NAME], characters, bytes, width);
  if (!is_compact || bytes >> 24 ||
      !python_has_type(reader, skl_text_field(reader, layout->object_type), PYTHON_TEXT_TYPE))
    return SKL_SCRIPT_BAD_FRAME;
  return skl_hash_text(reader, characters, bytes) ? SKL_SCRIPT_GOES_ON : SKL_SCRIPT_UNREADABLE;
}

/* These two take the code from reader->object. */
SKL_GLOBAL int python_send_code(struct skl_script_reader* reader) {
  if (!reader) return SKL_SCRIPT_BAD_FRAME;
  const struct python_layout* layout = python_layout_of(reader);
  int result = python_read_text(reader, skl_object_field(reader, layout->code_name), 0);
  if (result == SKL_SCRIPT_GOES_ON) result = python_read_text(reader, skl_object_field(reader, layout->code_file), 1);
  if (result != SKL_SCRIPT_GOES_ON) return result;
  const __u64 lines = skl_object_field(reader, layout->code_lines);
  skl_set_part(&reader->parts[SKL_CODE_LINES], lines + layout->bytes_data,
               skl_read_pointer(reader, lines + layout->object_size), 0);
  reader->parts[SKL_CODE_SCOPE].bytes = reader->parts[SKL_CODE_INDEX].bytes = 0;
  reader->first_line = (__u32)skl_object_field(reader, layout->code_first_line);
  reader->version = layout->version;
  return skl_send_code(reader);
}

SKL_GLOBAL int python_hash_names(struct skl_script_reader* reader) {
  if (!reader) return SKL_SCRIPT_BAD_FRAME;
  const struct python_layout* layout = python_layout_of(reader);
  const __u64 file = skl_object_field(reader, layout->code_file), hash = reader->hash;
  if (file != reader->file_address) {
    reader->hash = 0;
    const int result = python_read_text(reader, file, 1);
    if (result != SKL_SCRIPT_GOES_ON) return result;
    reader->file_address = file;
    reader->file_hash = reader->hash;
  }
  reader->hash = hash ^ reader->file_hash;
  return python_read_text(reader, skl_object_field(reader, layout->code_name), 0);
}

/* Leaves in reader->code_start the position at which its frames begin to count. */
SKL_GLOBAL int python_read_code(struct skl_script_reader* reader, __u64 code) {
  if (!reader) return SKL_SCRIPT_BAD_FRAME;
  const struct python_layout* layout = python_layout_of(reader);
  if (!skl_read_object(reader, code, layout->code_bytes)) return SKL_SCRIPT_UNREADABLE;
  /* Up to 3.11 a frame can outlast its code for a moment. Freeing overwrites the reference count. */
  if (layout->version <= 311 && (skl_object_field(reader, 0) - 1) >> 31) return SKL_SCRIPT_BAD_FRAME;
  if (!python_has_type(reader, skl_object_field(reader, layout->object_type), PYTHON_CODE_TYPE))
    return SKL_SCRIPT_BAD_FRAME;
  reader->code_address = code;
  reader->code_bytes = 2 * skl_object_field(reader, layout->object_size);
  reader->code_start = 2ULL * (__u32)skl_object_field(reader, layout->code_first_traceable);

  /* From 3.12 each code object has a number of its own, which spares reading its names. */
  const __u64 number = layout->code_version ? (__u32)skl_object_field(reader, layout->code_version) : 0;
  reader->hash =
      skl_mix(skl_mix(skl_mix(reader->task.salt, code), skl_object_field(reader, layout->code_lines)),
              number << 32 ^ reader->code_bytes << 20 ^ (__u32)skl_object_field(reader, layout->code_first_line));
  const int result = number ? SKL_SCRIPT_GOES_ON : python_hash_names(reader);
  if (result != SKL_SCRIPT_GOES_ON) return result;
  return skl_is_known_code(reader) ? SKL_SCRIPT_GOES_ON : python_send_code(reader);
}

/* 3.14 counts the code objects that it frees, so none need be read again until the count moves, and since 3.12 it is
 * enough to read its number. Before that, nothing short of its names tells a code object from its successor. */
SKL_INLINE int python_find_code(struct skl_script_reader* reader, __u64 code) {
  const struct python_layout* layout = python_layout_of(reader);
  __u64 proof = 0;
  if (layout->interpreter_freed_code)
    proof = reader->own[PYTHON_GENERATION];
  else if (layout->code_version)
    proof = skl_read_pointer(reader, code + layout->code_version) << 32;
  if (!proof) proof = reader->walks;
  if (skl_recall_code(reader, code, proof)) return SKL_SCRIPT_GOES_ON;
  const int result = python_read_code(reader, code);
  if (result == SKL_SCRIPT_GOES_ON) skl_remember_code(reader, code, proof);
  return result;
}

/* The position in bytes of a frame of 3.11 or later, whose code has been read. */
SKL_INLINE int python_locate(struct skl_script_reader* reader, __u64 frame) {
  const struct python_layout* layout = python_layout_of(reader);
  __u64 start = reader->code_address + layout->code_bytes;
  /* In a version that we do not know, this field may have moved. */
  if (reader->code_start > reader->code_bytes + 16) return SKL_SCRIPT_BAD_FRAME;
  /* Without the GIL, threads run copies of the instructions. */
  const __u64 copy = layout->frame_copy ? (__u32)skl_frame_field(reader, frame, layout->frame_copy) : 0;
  if (copy)
    start =
        skl_read_pointer(reader, skl_read_pointer(reader, reader->code_address + layout->code_copies) + 8 + 8 * copy);
  const __s64 position = (__s64)(skl_frame_field(reader, frame, layout->frame_position) - start);
  if (position < -2 || position > (__s64)reader->code_bytes) return SKL_SCRIPT_BAD_FRAME;
  /* Like a traceback, leave out a frame that has not begun, and the interpreter's own helpers, which never do. */
  if (position < (__s64)reader->code_start &&
      (__u8)skl_frame_field(reader, frame, layout->frame_owner) != PYTHON_OWNED_BY_GENERATOR)
    return SKL_SCRIPT_GOES_ON;
  return skl_found_frame(reader, (__u64)position);
}

SKL_INLINE int python_step(struct skl_script_reader* reader) {
  const struct python_layout* layout = python_layout_of(reader);
  struct python_chain* chain = python_chain_of(reader);
  const bool is_suspended = chain->task;
  const __u64 frame = is_suspended ? python_take_suspended_frame(chain) : reader->frame;
  if (!frame && is_suspended) return chain->awaited ? python_descend(reader) : python_ascend(reader);
  if (!frame && !reader->last_is_entry) return SKL_SCRIPT_BAD_FRAME;
  if (!frame) return reader->own[PYTHON_INTERPRETER] ? python_find_older_frames(reader) : SKL_SCRIPT_COMPLETE;
  if (!skl_read_frame(reader, frame, layout->frame_bytes,
                      layout->version >= 311 && !is_suspended ? SKL_CALLERS_BELOW : SKL_CALLERS_ANYWHERE))
    return SKL_SCRIPT_UNREADABLE;
  if (!is_suspended) reader->frame = skl_frame_field(reader, frame, layout->frame_previous);
  if (reader->frame == frame) return SKL_SCRIPT_BAD_FRAME;
  if (frame == chain->running_root) python_enter_task(reader, chain->running_task, 0);
  /* Up to 3.10 every frame has a native call of its own. 3.11 flags those that have, and later versions put a mark
   * before them. */
  if (layout->version >= 312 && (__u8)skl_frame_field(reader, frame, layout->frame_owner) >= PYTHON_FIRST_MARK_OWNER) {
    reader->found.is_entry = 1;
    return SKL_SCRIPT_GOES_ON;
  }
  reader->found.is_entry =
      layout->frame_is_entry ? (__u8)skl_frame_field(reader, frame, layout->frame_is_entry) : layout->version < 311;

  const __u64 code = skl_frame_field(reader, frame, layout->frame_code) & ~(__u64)PYTHON_POINTER_TAGS;
  const int result = code && code == reader->code_address ? SKL_SCRIPT_GOES_ON : python_find_code(reader, code);
  if (result != SKL_SCRIPT_GOES_ON) return result;
  if (layout->version >= 311) return python_locate(reader, frame);
  const __s32 last = (__s32)skl_frame_field(reader, frame, layout->frame_position);
  return skl_found_frame(reader, last < 0 ? SKL_UNKNOWN_POSITION : (__u64)last << (layout->version == 310));
}
