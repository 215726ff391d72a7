// The code that no CFI describes.
#pragma once

#include <span>
#include <vector>

#include "core/unwind/cfi.h"
#include "core/unwind/code_segments.h"

namespace skewless::unwind {

// Reading instructions is slow beside reading CFI. A longer stretch than this without CFI was built for frame
// pointers, and is left to them.
inline constexpr std::uint64_t kMostGapBytes = kMiB;
// OpenBLAS has 12 MB of assembly, for all processors together. Past this, the largest gaps are left out.
inline constexpr std::uint64_t kMostBytesInAllGaps = 16 * kMiB;
inline constexpr std::size_t kMostGaps = 2048;

// Sorted and apart, without the padding between functions. `described` is left out too.
std::vector<Code> read_gaps(const elf::ElfFile& file, const CodeSegments& code, std::span<const Fde> fdes,
                            FunctionRange described);

}  // namespace skewless::unwind
