/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Where one build of CPython keeps what we read. */
#pragma once

#include "abi/script_reader.h"

/* Offsets are named STRUCT_FIELD, and are 0 where a version has no such field. STRUCT_bytes covers those that we read.
 */
SKL_LAYOUT python_layout {
  __u64 runtime; /* the address of _PyRuntime in the file */
  __u16 version; /* 311 */
  __u16 free_threaded;
  __u16 runtime_interpreters, runtime_gil;
  __u16 interpreter_next, interpreter_threads, interpreter_gil, interpreter_freed_code;
  __u16 gil_bytes;
  __u16 thread_next, thread_interpreter, thread_id, thread_frame, thread_base_frame, thread_bytes;
  __u8 cframe_frame;
  __u8 frame_previous, frame_code, frame_position, frame_owner, frame_is_entry, frame_copy, frame_bytes;
  __u8 code_name, code_file, code_lines, code_first_line, code_version, code_first_traceable, code_copies;
  __u8 code_bytes; /* from 3.11, also where the instructions begin */
  __u8 object_type, object_size, type_size, type_flags, bytes_data;
  __u8 text_length, text_state, text_kind_shift, text_ascii_data, text_data;
  /* The rest serve to follow asyncio's tasks. */
  __u8 type_name, type_item_size, set_mask, set_table, frame_stack_top;
  __u8 generator_state, generator_frame, generator_bytes;
  __u8 generator_awaited;                         /* how far below the top of its stack, in words */
  __s8 generator_delegating, generator_executing; /* values of its state */
};

/* The words of reader->own. */
enum {
  PYTHON_CODE_TYPE,
  PYTHON_TEXT_TYPE,
  PYTHON_INTERPRETER,
  PYTHON_THREAD,
  PYTHON_GENERATION,
  PYTHON_COROUTINE_TYPE
};
enum { PYTHON_OWNED_BY_GENERATOR = 1, PYTHON_FIRST_MARK_OWNER = 3, PYTHON_POINTER_TAGS = 3, PYTHON_IS_TEXT = 1 << 28 };

SKL_INLINE const struct python_layout* python_layout_of(const struct skl_script_reader* reader) {
  return (const struct python_layout*)&reader->layout;
}
