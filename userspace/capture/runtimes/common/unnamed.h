// Finding what an interpreter's file has no names for. Each gives an empty range, or no words, if it fails.
#pragma once

#include "abi/thread_locals.h"
#include "capture/runtimes/common/host_reader.h"
#include "core/unwind/cfi.h"

namespace skewless::runtimes {

// The function into which the file's constants point at the most places, as a table of computed gotos does.
unwind::FunctionRange find_threaded_loop(const elf::ElfFile& file);

// All the code of which a call of `loop` has exactly one frame on the stack, sorted. Compilers and BOLT move its rarer
// paths elsewhere, and in a tail-call interpreter each instruction is a function.
std::vector<unwind::FunctionRange> find_loop_code(const elf::ElfFile& file, unwind::FunctionRange loop,
                                                  bool may_call_handlers);

// Where its thread-local variables are, for abi/thread_locals.h.
skl_thread_locals find_thread_locals(const elf::ElfFile& file);

}  // namespace skewless::runtimes
