#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>

#include "core/base/units.h"

namespace skewless::tables {

// Hands out ranges of an array that BPF programs read without a lock.
class RangeAllocator {
 public:
  explicit RangeAllocator(std::size_t size) : free_{{0, size}} {}

  std::optional<std::size_t> take(std::size_t count, Nanos now);
  // A program may still be reading the range, so it is used again only after a while.
  void give_back(std::size_t first, std::size_t count, Nanos now);

 private:
  struct Retired {
    std::size_t first;
    std::size_t count;
    Nanos time;
  };
  void release(std::size_t first, std::size_t count);

  std::map<std::size_t, std::size_t> free_;  // first, count
  std::deque<Retired> retired_;
};

}  // namespace skewless::tables
