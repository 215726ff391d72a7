#include "read/profile/function_periods.h"

#include <algorithm>
#include <span>

#include "read/profile/trees.h"

namespace skewless::profile {

std::vector<std::uint64_t> total_periods_of_functions(const Profile& profile, States states) {
  const std::span stacks(profile.stacks);
  const std::span locations(profile.locations);
  SparseValues<std::uint64_t> own(stacks.size());
  for (const Tally& tally : profile.tallies) own.mark(tally.stack);
  own.make_values();
  for (const Tally& tally : profile.tallies)
    if (is_in(states, tally)) own[tally.stack] += tally.periods;

  struct Links {
    StackId first_callee = 0;
    StackId next_sibling = 0;
  };
  std::vector<Links> all_links = large_vector<Links>(stacks.size());
  const std::span links(all_links);
  for (StackId id = next_id(stacks) - 1; id > 0; --id) {
    constexpr StackId kAhead = 128;
    if (id > kAhead) __builtin_prefetch(&links[stacks[id - kAhead].caller]);
    links[id].next_sibling = std::exchange(links[stacks[id].caller].first_callee, id);
  }

  // Depth first, and without recursion: the recording decides how deep it goes. A function's total is what is met
  // between entering its outermost call and leaving that.
  struct Count {
    std::uint64_t total = 0;
    std::uint64_t on_path = 0;
  };
  std::vector<Count> counts(profile.functions.size());
  std::uint64_t met = 0;
  for (StackId id = links[0].first_callee; id != 0;) {
    if (const StackId sibling = links[id].next_sibling; sibling != 0) {
      // It is far away, and mostly begins a chain.
      for (const StackId ahead : {0U, 8U, 16U}) {
        __builtin_prefetch(&links[std::min<std::size_t>(sibling + ahead, links.size() - 1)]);
        __builtin_prefetch(&stacks[std::min<std::size_t>(sibling + ahead, links.size() - 1)]);
      }
    }
    for (const SourceLine& line : locations[stacks[id].location].lines) {
      Count& count = counts[line.function];
      count.total -= met * static_cast<std::uint64_t>(count.on_path++ == 0);
    }
    if (own.has(id)) met += own[id];
    StackId next = links[id].first_callee;
    for (; next == 0 && id != 0; id = stacks[id].caller) {
      for (const SourceLine& line : locations[stacks[id].location].lines) {
        Count& count = counts[line.function];
        count.total += met * static_cast<std::uint64_t>(--count.on_path == 0);
      }
      next = links[id].next_sibling;
    }
    id = next;
  }
  std::vector<std::uint64_t> totals(counts.size());
  std::ranges::transform(counts, totals.begin(), &Count::total);
  return totals;
}

}  // namespace skewless::profile
