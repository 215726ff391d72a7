// The input is read as records from a program's shared memory, and again as the lines of a marker file.
#include <skewless/detail/marker_layout.h>

#include "capture/features/markers/raw_marker.h"
#include "fuzz/targets.h"

namespace skewless::fuzz::marked {
namespace {

std::size_t parse(std::string_view input) {
  std::size_t found = 0;
  markers::RawMarker event;
  for (std::size_t offset = 0, before = 0; markers::parse_record(input, offset, event); before = offset, ++found)
    expect(before < offset && offset <= input.size(), "each record moves on, within the chunk");
  for (std::size_t start = 0, end = 0; start < input.size(); start = end + 1) {
    end = std::min(input.find('\n', start), input.size());
    const std::vector<char> line(input.begin() + start, input.begin() + end);
    if (!markers::parse_line({line.data(), line.size()}, event)) continue;
    expect(event.marker.time >= 0 && event.marker.duration >= 0, "an interval ends after it begins");
    ++found;
  }
  return found;
}

std::vector<std::string> seeds() {
  skewless_marker_record record{};
  record.time_ns = 1000;
  record.frames = 2;
  record.name_bytes = 4;
  record.category_bytes = 2;
  record.text_bytes = 2;
  const std::string one = packed(record, Address{0x1000}, Address{0x2000}) + "nameiotx";
  record.frames = 0;
  record.text_bytes = 0;
  const std::string repeated = packed(record) + "nameio.." + packed(std::uint64_t{SKEWLESS_REPEAT_FLAG});
  return {one + one, repeated, "1000 2000 a name\n3000 3000 another\r\n"};
}

}  // namespace
}  // namespace skewless::fuzz::marked

const skewless::fuzz::Target skewless::fuzz::kMarkers{"markers", marked::parse, marked::seeds};
