#include "core/tables/range_allocator.h"

namespace skewless::tables {
namespace {

// A program runs for microseconds, unless the host of a virtual machine takes its CPU away.
constexpr Nanos kLongestProgramRun = 100 * kMillisecond;

}  // namespace

std::optional<std::size_t> RangeAllocator::take(std::size_t count, Nanos now) {
  for (; !retired_.empty() && now - retired_.front().time > kLongestProgramRun; retired_.pop_front())
    release(retired_.front().first, retired_.front().count);
  for (auto [first, available] : free_) {
    if (available < count) continue;
    free_.erase(first);
    if (available > count) free_.emplace(first + count, available - count);
    return first;
  }
  return std::nullopt;
}

void RangeAllocator::give_back(std::size_t first, std::size_t count, Nanos now) {
  if (count != 0) retired_.push_back({first, count, now});
}

void RangeAllocator::release(std::size_t first, std::size_t count) {
  if (const auto next = free_.extract(first + count)) count += next.mapped();
  const auto after = free_.lower_bound(first);
  if (after != free_.begin() && std::prev(after)->first + std::prev(after)->second == first)
    std::prev(after)->second += count;
  else
    free_.emplace(first, count);
}

}  // namespace skewless::tables
