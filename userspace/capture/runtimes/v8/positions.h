// V8's tables from a place in code to a place in a script. Their bytes are the target's.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace skewless::runtimes::v8 {

// An offset in a script, unless CompiledCode::counts_bytecode.
struct SourcePosition {
  std::uint64_t bits = 0;

  static SourcePosition of(std::uint32_t offset, std::size_t inlining) {
    return {((offset + std::uint64_t{1}) & kOffsets) << 1 | std::uint64_t{inlining} << 31};
  }

  bool is_known() const { return (bits & 1) == 0 && (bits >> 1 & kOffsets) != 0; }
  std::uint32_t offset() const { return static_cast<std::uint32_t>((bits >> 1 & kOffsets) - 1); }
  // 0 in the outermost function; otherwise 1 more than an index into the code's inlinings.
  std::size_t inlining() const { return bits >> 31 & 0xffff; }

 private:
  static constexpr std::uint64_t kOffsets = (1 << 30) - 1;
};

// Holds from an offset in code until the next. Offsets rise.
struct PositionChange {
  std::uint32_t offset;
  std::uint64_t value;
};
using PositionTable = std::vector<PositionChange>;

// A later change at the same offset takes the place of the earlier.
void add_change(PositionTable& table, std::uint64_t offset, std::uint64_t value);
// The value in force at `offset`, or 0.
std::uint64_t value_at(const PositionTable& table, std::uint64_t offset);

// From offsets in bytecode or optimized code to the bits of a SourcePosition.
PositionTable decode_source_positions(std::string_view bytes, bool has_two_flags);

// Whether such a table of bytecode is that of a function which starts at this offset in its script. Its first entry is
// that start, and its last lies in the second half of the bytecode.
bool is_table_of(std::string_view bytes, bool has_two_flags, std::uint32_t start, std::uint64_t bytecode_bytes);

// From offsets in baseline code to offsets in its bytecode. `sizes` is Build::bytecode_sizes.
PositionTable decode_baseline_offsets(std::string_view bytes, std::string_view bytecode, std::string_view sizes);

}  // namespace skewless::runtimes::v8
