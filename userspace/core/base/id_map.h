// A hash map for keys made of ids and offsets. It has no node for each entry, so insertion moves the others.
#pragma once

#include <tsl/robin_map.h>

#include <cstdint>
#include <utility>

namespace skewless {

// Such keys differ in few bits, and the map looks at the low ones alone.
struct IdHash {
  std::size_t operator()(std::uint64_t key) const { return (key ^ key >> 29) * 0x9e3779b97f4a7c15 >> 32; }
  std::size_t operator()(const std::pair<std::uint32_t, std::uint64_t>& key) const {
    return (*this)(key.second + (std::uint64_t{key.first} << 40));
  }
};

template <typename Key, typename Value>
using IdMap = tsl::robin_map<Key, Value, IdHash>;

}  // namespace skewless
