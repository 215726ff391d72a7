// The two forms in which markers arrive. The bytes are our own copy, and may be anything.
#pragma once

#include <string_view>

#include "markers/event.h"

namespace skewless::markers {

// Takes one record of skewless/marker.h off the front of `bytes`, into the marker and stack of `event`. False if it is
// cut short or invalid.
bool parse_record(std::string_view& bytes, Event& event);

// A line of a marker file without its newline: "START END NAME", in nanoseconds. False if it is anything else.
bool parse_line(std::string_view line, Event& event);

}  // namespace skewless::markers
