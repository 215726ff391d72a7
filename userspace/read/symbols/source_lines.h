// Inlined functions, files and lines, from DWARF.
#pragma once

#include "read/symbols/debug_files.h"

namespace skewless::symbols {

// For each of the sorted `addresses`: the function, then those inlined into it; empty where DWARF says nothing. The
// first function's name may be empty, as in assembly code. Reads only the units that hold an address, each once.
std::vector<std::vector<recording::SourceFrame>> find_source_frames(const FoundFile& file,
                                                                    std::span<const ElfAddress> addresses,
                                                                    const FileSearch& search);

}  // namespace skewless::symbols
