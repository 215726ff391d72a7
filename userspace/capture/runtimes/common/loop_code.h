// Finding the code of an evaluation loop in a file that has no name for it. Each gives an empty range if it fails.
#pragma once

#include "core/unwind/cfi.h"

namespace skewless::runtimes {

// The function into which the file's constants point at the most places, as a table of computed gotos does.
unwind::FunctionRange find_threaded_loop(const elf::ElfFile& file);

// Compilers move a function's rare paths elsewhere: to the other function that it branches into at the most places.
unwind::FunctionRange find_cold_part(const elf::ElfFile& file, unwind::FunctionRange function);

}  // namespace skewless::runtimes
