// The first pass over a perf.data: which event to read, and what must be known before the first sample.
#pragma once

#include "core/recording/records.h"
#include "read/import/perf_stream.h"
#include "read/import/time_order.h"

namespace skewless::importing {

struct Survey {
  std::string name;
  PerfHeader header;
  Horizons horizons;
  std::vector<bool> chosen;  // by event
  recording::Capture capture;
  std::vector<std::string> warnings;
  std::vector<std::string> notices;

  bool wants(const EventRecord& record) const;
};

// `event` is a name, or empty for the first event that has samples. Throws if there is nothing to read.
Survey survey(int fd, const std::string& name, const std::string& event);

}  // namespace skewless::importing
