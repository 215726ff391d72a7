// Written by tools/script_offsets.py.
#pragma once

#include "runtimes/python.h"

namespace skewless::runtimes::python {

struct Offsets {
  // Where _Py_DebugOffsets has the values of these fields of the layout.
  __u16 debug_runtime_interpreters, debug_interpreter_next, debug_interpreter_threads, debug_interpreter_gil;
  __u16 debug_interpreter_freed_code;
  python_layout layout;
};
// clang-format off
inline constexpr Offsets kOffsets[]{
    {.layout = {.version = 309, .runtime_interpreters = 32, .runtime_gil = 352, .interpreter_next = 0,
     .interpreter_threads = 8, .gil_bytes = 208, .thread_next = 8, .thread_interpreter = 16, .thread_id = 176,
     .thread_frame = 24, .thread_bytes = 184, .frame_previous = 24, .frame_code = 32, .frame_position = 104,
     .frame_bytes = 112, .code_name = 112, .code_file = 104, .code_lines = 120, .code_first_line = 40,
     .code_bytes = 176, .object_type = 8, .object_size = 16, .type_size = 32, .type_flags = 168, .bytes_data = 32,
     .text_length = 16, .text_state = 32, .text_kind_shift = 2, .text_ascii_data = 48, .text_data = 72}},
    {.layout = {.version = 310, .runtime_interpreters = 32, .runtime_gil = 352, .interpreter_next = 0,
     .interpreter_threads = 8, .gil_bytes = 208, .thread_next = 8, .thread_interpreter = 16, .thread_id = 176,
     .thread_frame = 24, .thread_bytes = 184, .frame_previous = 24, .frame_code = 32, .frame_position = 96,
     .frame_bytes = 104, .code_name = 112, .code_file = 104, .code_lines = 120, .code_first_line = 40,
     .code_bytes = 176, .object_type = 8, .object_size = 16, .type_size = 32, .type_flags = 168, .bytes_data = 32,
     .text_length = 16, .text_state = 32, .text_kind_shift = 2, .text_ascii_data = 48, .text_data = 72}},
    {.layout = {.version = 311, .runtime_interpreters = 40, .runtime_gil = 360, .interpreter_next = 0,
     .interpreter_threads = 16, .gil_bytes = 208, .thread_next = 8, .thread_interpreter = 16, .thread_id = 152,
     .thread_frame = 56, .thread_bytes = 160, .cframe_frame = 8, .frame_previous = 48, .frame_code = 32,
     .frame_position = 56, .frame_owner = 69, .frame_is_entry = 68, .frame_bytes = 72, .code_name = 128,
     .code_file = 112, .code_lines = 136, .code_first_line = 72, .code_first_traceable = 168, .code_bytes = 184,
     .object_type = 8, .object_size = 16, .type_size = 32, .type_flags = 168, .bytes_data = 32, .text_length = 16,
     .text_state = 32, .text_kind_shift = 2, .text_ascii_data = 48, .text_data = 72}},
    {.layout = {.version = 312, .runtime_interpreters = 40, .interpreter_next = 0, .interpreter_threads = 72,
     .interpreter_gil = 384, .gil_bytes = 208, .thread_next = 8, .thread_interpreter = 16, .thread_id = 136,
     .thread_frame = 56, .thread_bytes = 144, .cframe_frame = 0, .frame_previous = 8, .frame_code = 0,
     .frame_position = 56, .frame_owner = 70, .frame_bytes = 72, .code_name = 128, .code_file = 112, .code_lines = 136,
     .code_first_line = 68, .code_version = 92, .code_first_traceable = 176, .code_bytes = 192, .object_type = 8,
     .object_size = 16, .type_size = 32, .type_flags = 168, .bytes_data = 32, .text_length = 16, .text_state = 32,
     .text_kind_shift = 2, .text_ascii_data = 40, .text_data = 56}},
    {.debug_runtime_interpreters = 40, .debug_interpreter_next = 64, .debug_interpreter_threads = 72,
     .debug_interpreter_gil = 112, .layout = {.version = 313, .gil_bytes = 208, .thread_next = 8,
     .thread_interpreter = 16, .thread_id = 152, .thread_frame = 72, .thread_bytes = 160, .frame_previous = 8,
     .frame_code = 0, .frame_position = 56, .frame_owner = 70, .frame_bytes = 72, .code_name = 128, .code_file = 112,
     .code_lines = 136, .code_first_line = 68, .code_version = 92, .code_first_traceable = 184, .code_bytes = 200,
     .object_type = 8, .object_size = 16, .type_size = 32, .type_flags = 168, .bytes_data = 32, .text_length = 16,
     .text_state = 32, .text_kind_shift = 2, .text_ascii_data = 40, .text_data = 56}},
    {.debug_runtime_interpreters = 40, .debug_interpreter_next = 64, .debug_interpreter_threads = 72,
     .debug_interpreter_gil = 112, .layout = {.version = 313, .free_threaded = 1, .gil_bytes = 216, .thread_next = 8,
     .thread_interpreter = 16, .thread_id = 152, .thread_frame = 72, .thread_bytes = 160, .frame_previous = 8,
     .frame_code = 0, .frame_position = 56, .frame_owner = 70, .frame_bytes = 72, .code_name = 144, .code_file = 128,
     .code_lines = 152, .code_first_line = 84, .code_version = 108, .code_first_traceable = 200, .code_bytes = 216,
     .object_type = 24, .object_size = 32, .type_size = 48, .type_flags = 184, .bytes_data = 48, .text_length = 32,
     .text_state = 48, .text_kind_shift = 2, .text_ascii_data = 56, .text_data = 72}},
    {.debug_runtime_interpreters = 40, .debug_interpreter_next = 64, .debug_interpreter_threads = 72,
     .debug_interpreter_gil = 120, .debug_interpreter_freed_code = 160, .layout = {.version = 314, .gil_bytes = 208,
     .thread_next = 8, .thread_interpreter = 16, .thread_id = 152, .thread_frame = 72, .thread_bytes = 160,
     .frame_previous = 8, .frame_code = 0, .frame_position = 56, .frame_owner = 74, .frame_bytes = 80, .code_name = 128,
     .code_file = 112, .code_lines = 136, .code_first_line = 68, .code_version = 92, .code_first_traceable = 192,
     .code_bytes = 208, .object_type = 8, .object_size = 16, .type_size = 32, .type_flags = 168, .bytes_data = 32,
     .text_length = 16, .text_state = 32, .text_kind_shift = 2, .text_ascii_data = 40, .text_data = 56, .type_name = 24,
     .type_item_size = 40, .set_mask = 32, .set_table = 40, .frame_stack_top = 64, .generator_state = 67,
     .generator_frame = 72, .generator_bytes = 152, .generator_awaited = 1, .generator_delegating = -1,
     .generator_executing = 0}},
    {.debug_runtime_interpreters = 40, .debug_interpreter_next = 64, .debug_interpreter_threads = 72,
     .debug_interpreter_gil = 120, .debug_interpreter_freed_code = 160, .layout = {.version = 314, .free_threaded = 1,
     .gil_bytes = 216, .thread_next = 8, .thread_interpreter = 16, .thread_id = 152, .thread_frame = 72,
     .thread_bytes = 160, .frame_previous = 8, .frame_code = 0, .frame_position = 56, .frame_owner = 78,
     .frame_copy = 72, .frame_bytes = 80, .code_name = 144, .code_file = 128, .code_lines = 152, .code_first_line = 84,
     .code_version = 108, .code_first_traceable = 208, .code_copies = 224, .code_bytes = 232, .object_type = 24,
     .object_size = 32, .type_size = 48, .type_flags = 184, .bytes_data = 48, .text_length = 32, .text_state = 48,
     .text_kind_shift = 8, .text_ascii_data = 56, .text_data = 72, .type_name = 40, .type_item_size = 56,
     .set_mask = 48, .set_table = 56, .frame_stack_top = 64, .generator_state = 83, .generator_frame = 88,
     .generator_bytes = 168, .generator_awaited = 1, .generator_delegating = -1, .generator_executing = 0}},
    {.debug_runtime_interpreters = 40, .debug_interpreter_next = 64, .debug_interpreter_threads = 72,
     .debug_interpreter_gil = 120, .debug_interpreter_freed_code = 160, .layout = {.version = 315, .gil_bytes = 208,
     .thread_next = 8, .thread_interpreter = 16, .thread_id = 176, .thread_frame = 72, .thread_base_frame = 80,
     .thread_bytes = 184, .frame_previous = 8, .frame_code = 0, .frame_position = 56, .frame_owner = 74,
     .frame_bytes = 80, .code_name = 128, .code_file = 112, .code_lines = 136, .code_first_line = 68,
     .code_version = 92, .code_first_traceable = 192, .code_bytes = 208, .object_type = 8, .object_size = 16,
     .type_size = 32, .type_flags = 168, .bytes_data = 32, .text_length = 16, .text_state = 32, .text_kind_shift = 2,
     .text_ascii_data = 40, .text_data = 56, .type_name = 24, .type_item_size = 40, .set_mask = 32, .set_table = 40,
     .frame_stack_top = 64, .generator_state = 67, .generator_frame = 72, .generator_bytes = 152,
     .generator_awaited = 2, .generator_delegating = 2, .generator_executing = 4}},
};
// clang-format on

}  // namespace skewless::runtimes::python
