#pragma once

#include <algorithm>

#include "read/profile/profile.h"
#include "read/profile/trees.h"

namespace skewless::profile {

// Finds the tally of a thread and a stack. A stack that is newer than all before it has none, and needs no search.
class TallyIndex {
 public:
  explicit TallyIndex(std::vector<Tally>& tallies) : tallies_(tallies) {}

  Tally& find_or_add(ThreadId thread, StackId stack, bool waiting) {
    std::uint32_t index = next_id(tallies_);
    if (rising_.empty() || stack > rising_.back().first) {
      rising_.emplace_back(stack, index);
    } else {
      const auto [found, is_new] = others_.try_emplace({thread, stack}, index);
      if (is_new) {
        const auto first = std::ranges::lower_bound(rising_, std::pair(stack, 0U));
        if (first->first == stack && tallies_[first->second].thread == thread) found.value() = first->second;
      }
      index = found->second;
    }
    if (index == tallies_.size()) tallies_.push_back({.thread = thread, .stack = stack, .waiting = waiting});
    return tallies_[index];
  }

 private:
  std::vector<Tally>& tallies_;
  std::vector<std::pair<StackId, std::uint32_t>> rising_;
  PairMap<std::uint32_t> others_;
};

}  // namespace skewless::profile
