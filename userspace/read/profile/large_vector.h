// Vectors of millions of items, whose time would go to page faults and to copies as they grow.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <memory>
#include <new>
#include <vector>

#include "core/base/units.h"

namespace skewless::profile {

inline constexpr std::size_t kHugePage = 2 * kMiB;

inline void use_huge_pages(void* start, std::size_t size) {
  if (std::align(kHugePage, kHugePage, start, size) != nullptr)
    madvise(start, size / kHugePage * kHugePage, MADV_HUGEPAGE);
}

// For a hash table, where each search would also miss the TLB.
template <typename Item>
struct LargeAllocator {
  using value_type = Item;

  LargeAllocator() = default;
  template <typename Other>
  LargeAllocator(const LargeAllocator<Other>&) {}  // NOLINT(google-explicit-constructor): containers convert it
  bool operator==(const LargeAllocator&) const = default;

  Item* allocate(std::size_t count) {
    void* items = operator new(count * sizeof(Item), alignment_of(count));
    use_huge_pages(items, count * sizeof(Item));
    return static_cast<Item*>(items);
  }
  void deallocate(Item* items, std::size_t count) { operator delete(items, alignment_of(count)); }

 private:
  static std::align_val_t alignment_of(std::size_t count) {
    return std::align_val_t{count * sizeof(Item) >= kHugePage ? kHugePage : alignof(std::max_align_t)};
  }
};

// `count` may be far too high: what is never filled takes no memory.
template <typename Item>
void reserve_large(std::vector<Item>& items, std::size_t count) {
  items.reserve(count);
  use_huge_pages(items.data(), items.capacity() * sizeof(Item));
}

template <typename Item>
std::vector<Item> large_vector(std::size_t count) {
  std::vector<Item> items;
  reserve_large(items, count);
  items.resize(count);
  return items;
}

}  // namespace skewless::profile
