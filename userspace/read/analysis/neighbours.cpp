#include "read/analysis/neighbours.h"

#include <algorithm>

#include "core/base/path_tree.h"

namespace skewless::analysis {
namespace {

struct Chain {
  Neighbour row;
  std::uint32_t shorter = 0;
  const profile::Tally* counted_for = nullptr;
};

Neighbour nested(std::vector<Chain> chains) {
  for (std::size_t id = chains.size(); id-- > 0;) {
    std::ranges::sort(chains[id].row.next, [](const Neighbour& a, const Neighbour& b) {
      return std::tie(b.total, a.function) < std::tie(a.total, b.function);
    });
    if (id > 0) chains[chains[id].shorter].row.next.push_back(std::move(chains[id].row));
  }
  return std::move(chains.front().row);
}

}  // namespace

Neighbour neighbours(const profile::Profile& profile, const Candidate& center, Direction direction, std::size_t depth) {
  std::vector<bool> is_center(profile.functions.size());
  for (const profile::FunctionId function : center.functions) is_center[function] = true;
  std::vector<Chain> chains(1);
  PathTree known;
  std::vector<profile::FunctionId> path;  // the innermost first
  for (const profile::Tally& tally : profile.tallies) {
    profile.read_functions(tally.stack, path);
    // A system call and its wrapper have one name, and are one call.
    for (std::size_t at = path.size(); at-- > 1;)
      if (is_center[path[at]] && is_center[path[at - 1]] && path[at] != path[at - 1])
        path.erase(path.begin() + static_cast<std::ptrdiff_t>(at));
    const auto count = [&](Chain& chain, bool at_top) {
      if (std::exchange(chain.counted_for, &tally) == &tally) return;
      chain.row.total += tally.periods;
      if (at_top) chain.row.self += tally.periods;
    };
    for (std::size_t start = 0; start < path.size(); ++start) {
      if (!is_center[path[start]]) continue;
      count(chains.front(), start == 0);
      const std::size_t levels = std::min(depth, direction == Direction::callers ? path.size() - 1 - start : start);
      std::uint32_t chain = 0;
      for (std::size_t level = 1; level <= levels; ++level) {
        const std::size_t at = direction == Direction::callers ? start + level : start - level;
        const auto [longer, is_new] = known.child(chain, path[at]);
        if (is_new) chains.push_back({.row = {.function = path[at]}, .shorter = chain});
        chain = longer;
        count(chains[chain], std::min(at, start) == 0);
      }
    }
  }
  return nested(std::move(chains));
}

}  // namespace skewless::analysis
