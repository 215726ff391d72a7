// Source maps (ECMA-426), which lead from a place in generated JavaScript to the source that it was made from.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace skewless::symbols {

struct SourceMap {
  // Both count from 0, and columns in UTF-16 units.
  struct Position {
    std::uint32_t line = 0;
    std::uint32_t column = 0;
    auto operator<=>(const Position&) const = default;  // NOLINT(modernize-use-nullptr): the compiler's own 0
  };
  static constexpr std::uint32_t kNone = ~0U;
  // It holds until the next one, or the end of its line.
  struct Segment {
    Position generated;
    std::uint32_t source = kNone;  // none for code that a tool has added
    Position original;
    std::uint32_t name = kNone;
  };

  std::vector<std::string> sources;  // URLs, which may be relative to the map
  std::vector<std::string> names;
  std::vector<Segment> segments;  // in order, and with indexes that are valid

  // Nothing unless this is a source map, or an index of them. It takes time and memory in proportion to the text.
  static std::optional<SourceMap> parse(std::string json);

  // Those that begin at `position` or before it.
  std::span<const Segment> up_to(Position position) const;
  // Null where the code comes from no source.
  const Segment* at(Position position) const;
};

// What a data: URL holds.
std::string contents_of_data_url(std::string_view url);

}  // namespace skewless::symbols
