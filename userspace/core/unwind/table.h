// Compiling a file's unwind information into the table of abi/table.h.
#pragma once

#include <cstdint>
#include <vector>

#include "core/elf/elf_file.h"
#include "core/unwind/rule_set.h"

namespace skewless::unwind {

// Code past this many rows has no information. Code past 2 GiB of the file is outside the table.
inline constexpr std::size_t kMostRows = std::size_t{1} << 24;

struct Table {
  FileOffset first = 0;      // where block 0 begins; a multiple of the block size
  std::uint32_t blocks = 0;  // 0: no information anywhere
  std::vector<std::uint32_t> words;
};

// Takes any file. A damaged one loses the damaged parts, and one that is not for x86-64 or arm64 gives no blocks.
Table compile(const elf::ElfFile& file, RuleSet& rules);

}  // namespace skewless::unwind
