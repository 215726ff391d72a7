// Indexes into the tables of a Profile. They are not the ids of a recording.
#pragma once

#include <cstdint>
#include <limits>

namespace skewless::profile {

using LibraryId = std::uint32_t;
using FileId = std::uint32_t;
using FunctionId = std::uint32_t;
using LocationId = std::uint32_t;
using StackId = std::uint32_t;
using ProcessId = std::uint32_t;
using ThreadId = std::uint32_t;

inline constexpr LibraryId kNoLibrary = std::numeric_limits<LibraryId>::max();

// Two ids as one key.
constexpr std::uint64_t pair_key(std::uint32_t high, std::uint32_t low) { return std::uint64_t{high} << 32 | low; }

// The id that the next row of a table will get.
template <typename Table>
std::uint32_t next_id(const Table& table) {
  return static_cast<std::uint32_t>(table.size());
}

}  // namespace skewless::profile
