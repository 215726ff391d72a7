#include "capture/features/markers/raw_marker.h"

#include <skewless/detail/marker_layout.h>

#include <array>
#include <charconv>
#include <cstring>
#include <utility>

#include "core/elf/bytes.h"

namespace skewless::markers {
namespace {

using recording::MarkerPhase;

constexpr std::array kPhases{MarkerPhase::instant, MarkerPhase::begin, MarkerPhase::end};
constexpr std::array kStackEnds{SKL_END_COMPLETE, SKL_END_DEPTH_LIMIT, SKL_END_NO_UNWIND_INFO};

bool take_time(std::string_view& line, Nanos& time) {
  const auto [rest, error] = std::from_chars(line.data(), line.data() + line.size(), time);
  line.remove_prefix(static_cast<std::size_t>(rest - line.data()));
  if (error != std::errc{} || time < 0 || !line.starts_with(' ')) return false;
  line.remove_prefix(1);
  return true;
}

// Gives its size, or 0.
std::size_t parse_full_record(std::string_view bytes, RawMarker& event) {
  const auto record = elf::load<skewless_marker_record>(bytes, 0);
  if (bytes.size() < sizeof record) return 0;
  const std::size_t stack_bytes = record.frames * sizeof(Address);
  const std::size_t size =
      (sizeof record + stack_bytes + record.name_bytes + record.category_bytes + record.text_bytes + 7) / 8 * 8;
  if (size > bytes.size() || record.time_ns < 0 || record.phase >= kPhases.size() ||
      record.stack_end >= kStackEnds.size() || record.category_bytes > SKEWLESS_MARKER_MAX_NAME)
    return 0;

  std::string_view rest = bytes.substr(sizeof record);
  const auto take = [&](std::size_t count) { return std::exchange(rest, rest.substr(count)).substr(0, count); };
  event.stack.resize(record.frames);
  if (record.frames != 0) std::memcpy(event.stack.data(), take(stack_bytes).data(), stack_bytes);
  recording::Marker& marker = event.marker;
  marker.thread = 0;
  marker.phase = kPhases[record.phase];
  marker.time = record.time_ns;
  marker.duration = 0;
  marker.name = take(record.name_bytes);
  marker.category = take(record.category_bytes);
  marker.text = take(record.text_bytes);
  marker.stack = 0;
  marker.stack_end = kStackEnds[record.stack_end];
  return size;
}

}  // namespace

bool parse_record(std::string_view chunk, std::size_t& offset, RawMarker& event) {
  const auto word = elf::load<std::uint64_t>(chunk, offset);
  if (offset + sizeof word > chunk.size()) return false;
  if ((word & SKEWLESS_REPEAT_FLAG) == 0) {
    const std::size_t size = parse_full_record(chunk.substr(offset), event);
    offset += size;
    return size != 0;
  }
  const std::size_t phase = (word & ~SKEWLESS_REPEAT_FLAG) >> SKEWLESS_REPEAT_PHASE_SHIFT;
  const std::size_t earlier = static_cast<std::uint16_t>(word >> SKEWLESS_REPEAT_OFFSET_SHIFT);
  const auto since = static_cast<Nanos>(word % (std::uint64_t{1} << SKEWLESS_REPEAT_OFFSET_SHIFT));
  if (phase >= kPhases.size() || earlier >= offset ||
      parse_full_record(chunk.substr(earlier, offset - earlier), event) == 0 || !event.marker.text.empty() ||
      !event.stack.empty() || event.marker.time > INT64_MAX - since)
    return false;
  event.marker.phase = kPhases[phase];
  event.marker.time += since;
  offset += sizeof word;
  return true;
}

bool parse_line(std::string_view line, RawMarker& event) {
  if (line.ends_with('\r')) line.remove_suffix(1);
  Nanos start = 0;
  Nanos end = 0;
  if (!take_time(line, start) || !take_time(line, end) || end < start) return false;
  event.stack.clear();
  event.marker = {.phase = MarkerPhase::interval, .time = start, .duration = end - start, .name = std::string(line)};
  return true;
}

}  // namespace skewless::markers
