// Compilers move a function's rare paths elsewhere, and a stripped file has no name for them.
#pragma once

#include "unwind/functions.h"

namespace skewless::runtimes {

// The other function that this one branches into at the most places. Empty if there is none.
unwind::FunctionRange find_cold_part(const elf::ElfFile& file, unwind::FunctionRange function);

}  // namespace skewless::runtimes
