#include "capture/runtimes/v8/positions.h"

#include <algorithm>

#include "core/elf/bytes.h"

namespace skewless::runtimes::v8 {

void add_change(PositionTable& table, std::uint64_t offset, std::uint64_t value) {
  if (!table.empty() && table.back().offset == offset) table.pop_back();
  if (table.empty() || table.back().value != value) table.push_back({static_cast<std::uint32_t>(offset), value});
}

std::uint64_t value_at(const PositionTable& table, std::uint64_t offset) {
  const auto next = std::ranges::upper_bound(table, offset, {}, &PositionChange::offset);
  return next == table.begin() ? 0 : std::prev(next)->value;
}

// Each entry is two differences from the one before. Offsets start at -1, which is the function's entry.
PositionTable decode_source_positions(std::string_view bytes, bool has_two_flags) {
  PositionTable table;
  std::uint64_t offset_plus_1 = 0, position = 0;
  while (!bytes.empty()) {
    offset_plus_1 += elf::take_varint(bytes) >> (has_two_flags ? 2 : 1);
    if (offset_plus_1 > UINT32_MAX) break;
    const std::uint64_t zigzag = elf::take_varint(bytes);
    position += zigzag >> 1 ^ -(zigzag & 1);
    add_change(table, std::max<std::uint64_t>(offset_plus_1, 1) - 1, position);
  }
  table.shrink_to_fit();
  return table;
}

bool is_table_of(std::string_view bytes, bool has_two_flags, std::uint32_t start, std::uint64_t bytecode_bytes) {
  const PositionTable table = decode_source_positions(bytes, has_two_flags);
  elf::take_varint(bytes);
  const SourcePosition first{elf::take_varint(bytes) >> 1};
  // Reading one flag too many or too few halves or doubles each offset.
  const std::uint64_t last = table.size() > 1 ? table.back().offset : bytecode_bytes - 1;
  return last < bytecode_bytes && 2 * last >= bytecode_bytes && first.is_known() && first.offset() == start;
}

// The table has the length of the prologue, and then that of each bytecode's instructions.
PositionTable decode_baseline_offsets(std::string_view bytes, std::string_view bytecode, std::string_view sizes) {
  constexpr std::size_t kPrefixes = 4;  // Wide and ExtraWide, and the debugger's form of each
  PositionTable table;
  std::uint64_t in_code = elf::take_varint(bytes);
  for (std::size_t at = 0; at < bytecode.size() && !bytes.empty() && in_code <= UINT32_MAX;) {
    add_change(table, in_code, at);
    in_code += elf::take_varint(bytes) & UINT32_MAX;
    const std::size_t first = elf::load<std::uint8_t>(bytecode, at);
    const std::size_t scale = first < kPrefixes ? 1 + first % 2 : 0;
    at += scale != 0 ? 1 : 0;
    const auto size =
        elf::load<std::uint8_t>(sizes, scale * (sizes.size() / 3) + elf::load<std::uint8_t>(bytecode, at));
    if (size == 0) return {};
    at += size;
  }
  table.shrink_to_fit();
  return table;
}

}  // namespace skewless::runtimes::v8
