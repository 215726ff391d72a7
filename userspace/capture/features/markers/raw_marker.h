// A marker as it arrives, in either of two forms. The bytes are our own copy, and may be anything.
#pragma once

#include <functional>
#include <vector>

#include "core/recording/records.h"

namespace skewless::markers {

struct RawMarker {
  Pid pid = 0;
  Pid tid = 0;
  recording::Marker marker;    // all but `thread` and `stack`
  std::vector<Address> stack;  // return addresses, leaf first
};

// Reads the record at `offset` of a chunk's data into the marker and stack of `event`, and moves `offset` past it.
// False if it is cut short or invalid.
bool parse_record(std::string_view chunk, std::size_t& offset, RawMarker& event);

// A line of a marker file without its newline: "START END NAME", in nanoseconds. False if it is anything else.
bool parse_line(std::string_view line, RawMarker& event);

// The event may be changed or moved from.
using Deliver = std::function<void(RawMarker&)>;

// What one drain did.
struct Tally {
  std::uint64_t work = 0;  // about one for a small marker
  std::uint64_t lost = 0;
  bool unfinished = false;  // markers were left for the next drain
};

}  // namespace skewless::markers
