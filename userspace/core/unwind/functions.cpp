#include "core/unwind/functions.h"

#include "core/unwind/cfi.h"

namespace skewless::unwind {

std::vector<FunctionRange> function_ranges(const elf::ElfFile& file) {
  const Cfi cfi(file);
  std::vector<FunctionRange> ranges;
  ranges.reserve(cfi.fdes.size());
  for (const Fde& fde : cfi.fdes) ranges.push_back({fde.start, fde.end()});
  return ranges;
}

}  // namespace skewless::unwind
