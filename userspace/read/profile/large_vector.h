// Vectors of millions of items, whose time would go to page faults and to copies as they grow.
#pragma once

#include <sys/mman.h>

#include <memory>
#include <vector>

#include "core/base/units.h"

namespace skewless::profile {

// `count` may be far too high: what is never filled takes no memory.
template <typename Item>
void reserve_large(std::vector<Item>& items, std::size_t count) {
  constexpr std::size_t kHugePage = 2 * kMiB;
  items.reserve(count);
  void* start = items.data();
  std::size_t size = items.capacity() * sizeof(Item);
  if (std::align(kHugePage, kHugePage, start, size) != nullptr)
    madvise(start, size / kHugePage * kHugePage, MADV_HUGEPAGE);
}

template <typename Item>
std::vector<Item> large_vector(std::size_t count) {
  std::vector<Item> items;
  reserve_large(items, count);
  items.resize(count);
  return items;
}

}  // namespace skewless::profile
