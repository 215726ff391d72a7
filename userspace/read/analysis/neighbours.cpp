#include "read/analysis/neighbours.h"

#include <algorithm>

#include "core/base/path_tree.h"

namespace skewless::analysis {
namespace {

struct Chain {
  Neighbour row;
  std::uint32_t shorter = 0;
  CallId counted_for = 0;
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

Neighbour neighbours(const CallTree& tree, const Candidate& center, Direction direction, std::size_t depth) {
  const std::vector<Call>& calls = tree.calls();
  std::vector<Chain> chains(1);
  PathTree known;
  std::vector<profile::FunctionId> path;  // the innermost first
  for (CallId leaf = 1; leaf < calls.size(); ++leaf) {
    if (calls[leaf].self == 0) continue;
    path.clear();
    for (CallId id = leaf; id != 0; id = calls[id].caller) path.push_back(calls[id].function);
    const auto count = [&](Chain& chain, bool at_top) {
      if (std::exchange(chain.counted_for, leaf) == leaf) return;
      chain.row.total += calls[leaf].self;
      if (at_top) chain.row.self += calls[leaf].self;
    };
    for (std::size_t start = 0; start < path.size(); ++start) {
      if (!center.has(path[start])) continue;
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
