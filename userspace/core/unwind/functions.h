// Where functions begin and end, in a file that may have no symbols.
#pragma once

#include <vector>

#include "core/elf/elf_file.h"

namespace skewless::unwind {

struct FunctionRange {
  ElfAddress start;
  ElfAddress end;
};

// From the file's CFI: sorted, and apart from one another.
std::vector<FunctionRange> function_ranges(const elf::ElfFile& file);

}  // namespace skewless::unwind
