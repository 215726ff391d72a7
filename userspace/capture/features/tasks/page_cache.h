// Pages of a process's memory, as they were when first asked for. Small objects that were made together share pages.
#pragma once

#include <array>
#include <cstring>

#include "capture/features/tasks/scheduler.h"

namespace skewless::capture::tasks {

class PageCache {
 public:
  void clear() { numbers_ = {}; }

  // All reads until the next clear() must be of the same memory.
  bool read(const Memory& memory, void* to, std::size_t size, Address address) {
    const Address number = address / kPage;
    if (number == 0) return false;
    if (address % kPage + size > kPage) return memory.read(to, size, address);
    const std::size_t slot = number % kSlots;
    if (numbers_[slot] != number) numbers_[slot] = memory.read(pages_[slot].data(), kPage, number * kPage) ? number : 0;
    if (numbers_[slot] != 0) std::memcpy(to, &pages_[slot][address % kPage], size);
    return numbers_[slot] != 0;
  }

 private:
  static constexpr std::size_t kPage = 4 * kKiB;
  static constexpr std::size_t kSlots = 251;

  std::array<Address, kSlots> numbers_{};
  std::array<std::array<char, kPage>, kSlots> pages_{};
};

}  // namespace skewless::capture::tasks
