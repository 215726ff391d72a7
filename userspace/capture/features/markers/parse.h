// The two forms in which markers arrive. The bytes are our own copy, and may be anything.
#pragma once

#include <string_view>

#include "capture/features/markers/raw_marker.h"

namespace skewless::markers {

// Reads the record at `offset` of a chunk's data into the marker and stack of `event`, and moves `offset` past it.
// False if it is cut short or invalid.
bool parse_record(std::string_view chunk, std::size_t& offset, RawMarker& event);

// A line of a marker file without its newline: "START END NAME", in nanoseconds. False if it is anything else.
bool parse_line(std::string_view line, RawMarker& event);

}  // namespace skewless::markers
