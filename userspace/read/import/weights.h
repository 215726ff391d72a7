// What the samples of a perf.data stand for, as the Overhead column of `perf report` has it.
#pragma once

#include <map>

#include "read/import/perf_stream.h"

namespace skewless::importing {

class Weights {
 public:
  // Calls `visit` with the index of each event that the sample has counted, and with how much. That is its own event's
  // period, unless it reads the counters of a group, as under :S. Give it each sample once, a CPU's in their order.
  void add(const PerfHeader& header, const EventRecord& record, const process::PerfSample& sample,
           const std::function<void(std::size_t event, std::uint64_t weight)>& visit);

 private:
  std::map<std::pair<std::uint64_t, Pid>, std::uint64_t> last_counts_;  // by id and thread
};

}  // namespace skewless::importing
