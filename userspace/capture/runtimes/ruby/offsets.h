// Written by tools/script_offsets.py.
#pragma once

#include "runtimes/ruby.h"

namespace skewless::runtimes::ruby {

// clang-format off
inline constexpr ruby_layout kOffsets[]{
    {.version = 301, .context_stack = 0, .context_stack_words = 8, .context_frame = 16, .context_thread = 48,
     .thread_context = 40, .frame_pc = 0, .frame_iseq = 16, .frame_environment = 32, .frame_bytes = 64, .iseq_body = 16,
     .body_size = 4, .body_instructions = 8, .body_path = 64, .body_label = 80, .body_first_line = 88,
     .body_lines = 120, .body_line_count = 136, .body_line_index = 144, .body_bytes = 152, .line_bytes = 12,
     .text_length = 16, .text_pointer = 24, .text_embedded = 16, .array_pointer = 32, .array_embedded = 16,
     .method_definition = 16, .method_id = 24, .method_owner = 32, .method_bytes = 40, .definition_id = 32,
     .singleton_flag = 4096},
    {.version = 302, .context_stack = 0, .context_stack_words = 8, .context_frame = 16, .context_thread = 48,
     .thread_context = 48, .frame_pc = 0, .frame_iseq = 16, .frame_environment = 32, .frame_bytes = 64, .iseq_body = 16,
     .body_size = 4, .body_instructions = 8, .body_path = 64, .body_label = 80, .body_first_line = 88,
     .body_lines = 112, .body_line_count = 128, .body_line_index = 136, .body_bytes = 144, .line_bytes = 12,
     .text_length = 16, .text_pointer = 24, .text_embedded = 24, .array_pointer = 32, .array_embedded = 16,
     .method_definition = 16, .method_id = 24, .method_owner = 32, .method_bytes = 40, .definition_id = 32,
     .singleton_flag = 4096},
    {.version = 303, .context_stack = 0, .context_stack_words = 8, .context_frame = 16, .context_thread = 48,
     .thread_context = 48, .frame_pc = 0, .frame_iseq = 16, .frame_environment = 32, .frame_bytes = 56, .iseq_body = 16,
     .body_size = 4, .body_instructions = 8, .body_path = 64, .body_label = 80, .body_first_line = 88,
     .body_lines = 112, .body_line_count = 128, .body_line_index = 136, .body_bytes = 144, .line_bytes = 12,
     .text_length = 16, .text_pointer = 24, .text_embedded = 24, .array_pointer = 32, .array_embedded = 16,
     .method_definition = 16, .method_id = 24, .method_owner = 32, .method_bytes = 40, .definition_id = 32,
     .class_name = 152, .class_attached = 128, .singleton_flag = 4096},
    {.version = 304, .context_stack = 0, .context_stack_words = 8, .context_frame = 16, .context_thread = 48,
     .thread_context = 48, .frame_pc = 0, .frame_iseq = 16, .frame_environment = 32, .frame_bytes = 56, .iseq_body = 16,
     .body_size = 4, .body_instructions = 8, .body_path = 64, .body_label = 80, .body_first_line = 88,
     .body_lines = 112, .body_line_count = 128, .body_line_index = 136, .body_bytes = 144, .line_bytes = 12,
     .text_length = 16, .text_pointer = 24, .text_embedded = 24, .array_pointer = 32, .array_embedded = 16,
     .method_definition = 16, .method_id = 24, .method_owner = 32, .method_bytes = 40, .definition_id = 32,
     .class_name = 152, .class_attached = 128, .singleton_flag = 8192},
    {.version = 400, .context_stack = 0, .context_stack_words = 8, .context_frame = 16, .context_thread = 48,
     .thread_context = 48, .frame_pc = 0, .frame_iseq = 16, .frame_environment = 32, .frame_bytes = 56, .iseq_body = 16,
     .body_size = 4, .body_instructions = 8, .body_path = 64, .body_label = 80, .body_first_line = 88,
     .body_lines = 112, .body_line_count = 128, .body_line_index = 136, .body_bytes = 144, .line_bytes = 12,
     .text_length = 16, .text_pointer = 24, .text_embedded = 24, .array_pointer = 32, .array_embedded = 16,
     .method_definition = 16, .method_id = 24, .method_owner = 32, .method_bytes = 40, .definition_id = 32,
     .class_name = 152, .class_attached = 136, .singleton_flag = 8192},
};
// clang-format on

}  // namespace skewless::runtimes::ruby
