// Written by tools/script_offsets.py.
#pragma once

#include "runtimes/php.h"

namespace skewless::runtimes::php {

// clang-format off
inline constexpr php_layout kOffsets[]{
    {.version = 704, .globals_frame = 488, .frame_instruction = 0, .frame_function = 24, .frame_flags = 40,
     .frame_previous = 48, .frame_bytes = 56, .function_name = 8, .function_scope = 16, .function_common_bytes = 24,
     .function_instructions = 64, .function_size = 60, .function_file = 136, .function_first_line = 144,
     .function_bytes = 152, .class_name = 8, .instruction_line = 24, .instruction_bytes = 32, .text_type = 4,
     .text_length = 16, .text_data = 24, .generator_frame = 64, .generator_delegate = 160,
     .generator_placeholder = 200},
    {.version = 800, .globals_frame = 488, .frame_instruction = 0, .frame_function = 24, .frame_flags = 40,
     .frame_previous = 48, .frame_bytes = 56, .function_name = 8, .function_scope = 16, .function_common_bytes = 24,
     .function_instructions = 72, .function_size = 68, .function_file = 144, .function_first_line = 152,
     .function_bytes = 160, .class_name = 8, .instruction_line = 24, .instruction_bytes = 32, .text_type = 4,
     .text_length = 16, .text_data = 24, .generator_frame = 56, .generator_delegate = 152,
     .generator_placeholder = 192},
    {.version = 801, .globals_frame = 488, .frame_instruction = 0, .frame_function = 24, .frame_flags = 40,
     .frame_previous = 48, .frame_bytes = 56, .function_name = 8, .function_scope = 16, .function_common_bytes = 24,
     .function_instructions = 72, .function_size = 68, .function_file = 144, .function_first_line = 152,
     .function_bytes = 160, .class_name = 8, .instruction_line = 24, .instruction_bytes = 32, .text_type = 4,
     .text_length = 16, .text_data = 24, .generator_frame = 56, .generator_delegate = 152,
     .generator_placeholder = 184},
    {.version = 802, .globals_frame = 488, .frame_instruction = 0, .frame_function = 24, .frame_flags = 40,
     .frame_previous = 48, .frame_bytes = 56, .function_name = 8, .function_scope = 16, .function_common_bytes = 24,
     .function_instructions = 88, .function_size = 80, .function_file = 152, .function_first_line = 160,
     .function_bytes = 168, .class_name = 8, .instruction_line = 24, .instruction_bytes = 32, .text_type = 4,
     .text_length = 16, .text_data = 24, .generator_frame = 56, .generator_delegate = 152,
     .generator_placeholder = 184},
    {.version = 803, .globals_frame = 488, .frame_instruction = 0, .frame_function = 24, .frame_flags = 40,
     .frame_previous = 48, .frame_bytes = 56, .function_name = 8, .function_scope = 16, .function_common_bytes = 24,
     .function_instructions = 80, .function_size = 76, .function_file = 144, .function_first_line = 152,
     .function_bytes = 160, .class_name = 8, .instruction_line = 24, .instruction_bytes = 32, .text_type = 4,
     .text_length = 16, .text_data = 24, .generator_frame = 56, .generator_delegate = 152,
     .generator_placeholder = 184},
    {.version = 804, .globals_frame = 488, .frame_instruction = 0, .frame_function = 24, .frame_flags = 40,
     .frame_previous = 48, .frame_bytes = 56, .function_name = 8, .function_scope = 16, .function_common_bytes = 24,
     .function_instructions = 104, .function_size = 96, .function_file = 168, .function_first_line = 176,
     .function_bytes = 184, .class_name = 8, .instruction_line = 24, .instruction_bytes = 32, .text_type = 4,
     .text_length = 16, .text_data = 24, .generator_frame = 56, .generator_delegate = 152,
     .generator_placeholder = 184},
    {.version = 805, .globals_frame = 512, .frame_instruction = 0, .frame_function = 24, .frame_flags = 40,
     .frame_previous = 48, .frame_bytes = 56, .function_name = 8, .function_scope = 16, .function_common_bytes = 24,
     .function_instructions = 104, .function_size = 96, .function_file = 168, .function_first_line = 176,
     .function_bytes = 184, .class_name = 8, .instruction_line = 24, .instruction_bytes = 32, .text_type = 4,
     .text_length = 16, .text_data = 24, .generator_frame = 56, .generator_delegate = 152,
     .generator_placeholder = 184},
};
// clang-format on

}  // namespace skewless::runtimes::php
