#include "capture/features/heap/probed_mappings.h"

#include <unistd.h>

#include <algorithm>

#include "abi/heap.h"

namespace skewless::capture {

void ProbedMappings::add(Address start, Range range, const Tell& tell) {
  ranges_[start] = range;
  if ((range.block & SKL_HEAP_MEASURED) != 0) tell(SKL_HEAP_RANGE, range.block, range.end - start, start);
}

// Whatever was there before is gone, even if we did not see it go.
void ProbedMappings::map(Address start, std::uint64_t bytes, std::uint64_t block, const Tell& tell) {
  unmap(start, bytes, tell);
  add(start, {start + bytes, block}, tell);
}

void ProbedMappings::unmap(Address start, std::uint64_t bytes, const Tell& tell) {
  const auto page = static_cast<std::uint64_t>(getpagesize());
  const Address end = start + (bytes + page - 1) / page * page;
  // The kernel refuses these.
  if (start % page != 0 || end <= start) return;
  for (auto above = ranges_.lower_bound(end); above != ranges_.begin() && std::prev(above)->second.end > start;
       above = ranges_.lower_bound(end)) {
    const auto [old_start, old] = *std::prev(above);
    ranges_.erase(old_start);
    if ((old.block & SKL_HEAP_MEASURED) != 0) tell(SKL_HEAP_RANGE, old.block, 0, old_start);
    if (old_start < start) add(old_start, {start, old.block}, tell);
    if (old.end > end) add(end, old, tell);
    tell(SKL_HEAP_RELEASED, old.block, std::min(old.end, end) - std::max(old_start, start), 0);
  }
}

}  // namespace skewless::capture
