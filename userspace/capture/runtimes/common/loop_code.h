// Finding the code of an evaluation loop in a file that has no name for it. Each gives an empty range if it fails.
#pragma once

#include "core/unwind/cfi.h"

namespace skewless::runtimes {

// The function into which the file's constants point at the most places, as a table of computed gotos does.
unwind::FunctionRange find_threaded_loop(const elf::ElfFile& file);

// All the code of which a call of `loop` has exactly one frame on the stack, sorted. Compilers and BOLT move its rarer
// paths elsewhere, and in a tail-call interpreter each instruction is a function.
std::vector<unwind::FunctionRange> find_loop_code(const elf::ElfFile& file, unwind::FunctionRange loop,
                                                  bool may_call_handlers);

}  // namespace skewless::runtimes
