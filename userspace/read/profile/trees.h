// Trees of millions of nodes, as a table of stacks is. A node is {parent, edge} in a vector, and comes after its
// parent. The first is the root. Most nodes directly follow their parent, and these classes spend no memory on those.
#pragma once

#include <bit>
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

// It takes less memory than an IdMap, and so misses the cache less often.
template <typename Value>
using PairMap = tsl::robin_map<std::pair<std::uint32_t, std::uint32_t>, Value, PairHash,
                               std::equal_to<std::pair<std::uint32_t, std::uint32_t>>,
                               LargeAllocator<std::pair<std::pair<std::uint32_t, std::uint32_t>, Value>>>;

// Finds a node's children. Nodes that were not added through it are found only after index_all().
template <typename Node>
class TreeIndex {
 public:
  struct Child {
    std::uint32_t node;
    bool is_new;
  };

  explicit TreeIndex(std::vector<Node>& nodes) : nodes_(nodes) { branches_.max_load_factor(0.8F); }

  void reserve_more(std::size_t nodes) { reserve_large(nodes_, nodes_.size() + nodes); }

  [[gnu::always_inline]] Child child(std::uint32_t parent, std::uint32_t edge) {
    const std::uint32_t next = next_id(nodes_);
    if (parent + 1 != next) {
      if (follows(parent, edge)) return {parent + 1, false};
      if (const std::uint32_t known = branch(parent, edge); known != next) return {known, false};
    }
    const Node node{parent, edge};
    nodes_.push_back(node);
    return {next, true};
  }

  // For child(), if that is to come soon.
  void prefetch(std::uint32_t parent) const {
    if (parent + 1 < nodes_.size()) __builtin_prefetch(&nodes_[parent + 1]);
  }

  void index_all() {
    for (std::uint32_t node = 1; node < nodes_.size(); ++node)
      if (const auto& [parent, edge] = nodes_[node]; parent + 1 != node) branches_.try_emplace({parent, edge}, node);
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

// A value for some of the nodes, which are marked first.
template <typename Value>
class SparseValues {
 public:
  explicit SparseValues(std::size_t nodes) : words_(nodes / 64 + 1) {}

  void mark(std::uint32_t node) { words_[node / 64].marks |= std::uint64_t{1} << node % 64; }
  void make_values() {
    std::size_t count = 0;
    for (Word& word : words_)
      word.earlier = std::exchange(count, count + static_cast<std::size_t>(std::popcount(word.marks)));
    values_.resize(count);
  }

  bool has(std::uint32_t node) const { return (words_[node / 64].marks >> node % 64 & 1) != 0; }
  Value& operator[](std::uint32_t node) {
    const Word& word = words_[node / 64];
    return values_[word.earlier + static_cast<std::size_t>(std::popcount(word.marks << (63 - node % 64))) - 1];
  }

 private:
  struct Word {
    std::uint64_t marks = 0;
    std::size_t earlier = 0;  // marks
  };
  std::vector<Word> words_;
  std::vector<Value> values_;
};

// Amounts at some nodes, and from those each node's total with all that is below it.
class TreeSums {
 public:
  void add(std::uint32_t node, std::uint64_t amount) {
    if (rising_.empty() || node > rising_.back().first)
      rising_.emplace_back(node, amount);
    else
      others_[node] += amount;
  }

  // Calls visit(node, own, total) for each that has a total, from the last one to the root.
  template <typename Node, typename Visit>
  void visit(const std::vector<Node>& nodes, const Visit& visit) && {
    struct Sums {
      std::uint64_t own = 0;
      std::uint64_t in_branches = 0;
    };
    for (const auto& [node, amount] : std::exchange(others_, {})) rising_.emplace_back(node, amount);
    SparseValues<Sums> sums(nodes.size());
    for (const auto& [node, amount] : rising_) sums.mark(node);
    for (std::uint32_t node = 0; node < nodes.size(); ++node)
      if (const auto& [parent, edge] = nodes[node]; parent + 1 != node) sums.mark(parent);
    sums.make_values();
    for (const auto& [node, amount] : std::exchange(rising_, {})) sums[node].own += amount;

    std::uint64_t total = 0;  // at first, of the child that follows the node
    for (std::uint32_t node = next_id(nodes); node-- > 0;) {
      const Sums here = sums.has(node) ? sums[node] : Sums{};
      total += here.own + here.in_branches;
      if (total == 0) continue;
      visit(node, here.own, total);
      if (const auto& [parent, edge] = nodes[node]; parent + 1 != node)
        sums[parent].in_branches += std::exchange(total, 0);
    }
  }

 private:
  // Where each sample has a new stack, none is searched for.
  std::vector<std::pair<std::uint32_t, std::uint64_t>> rising_;
  tsl::robin_map<std::uint32_t, std::uint64_t, IdHash> others_;
};

}  // namespace skewless::profile
