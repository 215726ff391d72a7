// Trees of millions of nodes, as a table of stacks is. A node is {parent, edge} in a vector, and comes after its
// parent. The first is the root. Most nodes directly follow their parent, and these classes spend no memory on those.
#pragma once

#include <vector>

#include "core/base/id_map.h"
#include "read/profile/ids.h"
#include "read/profile/large_vector.h"

namespace skewless::profile {

struct PairHash {
  std::size_t operator()(std::pair<std::uint32_t, std::uint32_t> key) const {
    return IdHash{}(pair_key(key.first, key.second));
  }
};

// It takes less than half the memory of an IdMap, and so misses the cache less often.
template <typename Value>
struct PairMap : tsl::robin_map<std::pair<std::uint32_t, std::uint32_t>, Value, PairHash> {
  PairMap() { this->max_load_factor(0.8F); }
};

// Finds a node's children. Every node but the root must be added through it.
template <typename Node>
class TreeIndex {
 public:
  struct Child {
    std::uint32_t node;
    bool is_new;
  };

  explicit TreeIndex(std::vector<Node>& nodes) : nodes_(nodes) {}

  void reserve_more(std::size_t nodes) { reserve_large(nodes_, nodes_.size() + nodes); }

  Child child(std::uint32_t parent, std::uint32_t edge) {
    const std::uint32_t next = next_id(nodes_);
    if (parent + 1 != next) {
      if (follows(parent, edge)) return {parent + 1, false};
      if (const std::uint32_t known = branch(parent, edge); known != next) return {known, false};
    }
    nodes_.push_back({parent, edge});
    return {next, true};
  }

  // 0 if there is none.
  std::uint32_t find(std::uint32_t parent, std::uint32_t edge) const {
    if (parent + 1 != nodes_.size() && follows(parent, edge)) return parent + 1;
    const auto found = branches_.find({parent, edge});
    return found != branches_.end() ? found->second : 0;
  }

 private:
  bool follows(std::uint32_t parent, std::uint32_t edge) const {
    const auto& [its_parent, its_edge] = nodes_[parent + 1];
    return its_parent == parent && its_edge == edge;
  }
  [[gnu::noinline]] std::uint32_t branch(std::uint32_t parent, std::uint32_t edge) {
    return branches_.try_emplace({parent, edge}, next_id(nodes_)).first->second;
  }

  std::vector<Node>& nodes_;
  PairMap<std::uint32_t> branches_;
};

// Amounts at some nodes, and from those each node's total with all that is below it.
class TreeSums {
 public:
  TreeSums() { sums_.max_load_factor(0.8F); }

  void add(std::uint32_t node, std::uint64_t amount) { at(node).own += amount; }

  // Calls visit(node, own, total) for each that has a total, from the last one to the root.
  template <typename Node, typename Visit>
  void visit(const std::vector<Node>& nodes, const Visit& visit) && {
    has_sums_.resize(nodes.size());
    std::uint64_t total = 0;  // at first, of the child that follows the node
    for (std::uint32_t node = next_id(nodes); node-- > 0;) {
      Sums sums;
      if (has_sums_[node]) {
        const auto found = sums_.find(node);
        sums = found->second;
        sums_.erase(found);
      }
      total += sums.own + sums.in_branches;
      if (total == 0) continue;
      visit(node, sums.own, total);
      if (const auto& [parent, edge] = nodes[node]; parent + 1 != node)
        at(parent).in_branches += std::exchange(total, 0);
    }
  }

 private:
  struct Sums {
    std::uint64_t own = 0;
    std::uint64_t in_branches = 0;
  };

  Sums& at(std::uint32_t node) {
    if (node >= has_sums_.size()) has_sums_.resize(2 * std::size_t{node} + 1);
    has_sums_[node] = true;
    return sums_[node];
  }

  std::vector<bool> has_sums_;
  tsl::robin_map<std::uint32_t, Sums, IdHash> sums_;
};

}  // namespace skewless::profile
