// The records of a perf.data, one by one, in the order of the file.
#pragma once

#include <functional>
#include <stdexcept>

#include "read/import/perf_header.h"

namespace skewless::importing {

// What is wrong with a record. It ends the reading.
struct Damage : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Calls `visit` with each record, header included, and with those inside compressed ones. `visit` may throw Damage.
// Gives nothing at the end of the data, or else where and why it stopped: "byte 10 of 20: REASON".
std::string for_each_record(int fd, const PerfHeader& header, const std::function<void(std::string_view)>& visit);

}  // namespace skewless::importing
