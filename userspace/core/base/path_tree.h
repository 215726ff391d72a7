// Numbers for the nodes of a tree whose edges have ids, as in a table of stacks.
#pragma once

#include <vector>

#include "core/base/id_map.h"

namespace skewless {

// The root is 0, and the others are numbered as they come. Most nodes of a call tree have one child, so a node keeps
// its first, and only the rest go into a hash map, where every search misses the cache.
class PathTree {
 public:
  struct Child {
    std::uint32_t node;
    bool is_new;
  };

  Child child(std::uint32_t parent, std::uint32_t edge) {
    const auto next = static_cast<std::uint32_t>(first_children_.size());
    FirstChild& first = first_children_[parent];
    if (first.node == 0) first = {edge, next};
    const std::uint32_t node =
        first.edge == edge ? first.node : others_.try_emplace(std::uint64_t{parent} << 32 | edge, next).first->second;
    if (node == next) first_children_.emplace_back();
    return {node, node == next};
  }

  std::size_t size() const { return first_children_.size(); }

  // Keeps the memory.
  void clear() {
    first_children_.assign(1, {});
    others_.clear();
  }

 private:
  struct FirstChild {
    std::uint32_t edge = 0;
    std::uint32_t node = 0;
  };
  std::vector<FirstChild> first_children_{1};
  IdMap<std::uint64_t, std::uint32_t> others_;
};

}  // namespace skewless
