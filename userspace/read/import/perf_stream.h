// The records of a perf.data, one by one, in the order of the file.
#pragma once

#include <functional>

#include "read/import/perf_header.h"

namespace skewless::importing {

// Calls `visit` with each record, header included, and with those inside compressed ones. `visit` may throw Damage.
// Gives nothing at the end of the data, or else where and why it stopped: "byte 10 of 20: REASON".
std::string for_each_record(int fd, const PerfHeader& header, const std::function<void(std::string_view)>& visit);

struct EventRecord : process::PerfRecord {
  std::size_t event = 0;  // index in PerfHeader::events
};
// Throws Damage.
EventRecord decode(const PerfHeader& header, std::string_view bytes);

}  // namespace skewless::importing
