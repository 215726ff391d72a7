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
           const std::function<void(std::size_t event, std::uint64_t weight)>& visit) {
    constexpr std::size_t kMostCounters = 1 << 20;
    const perf_event_attr& leader = header.events[record.event].attributes;
    const auto counts = process::counts_by_id(leader, sample);
    if (counts.empty()) return visit(record.event, sample.period);
    for (const auto& [id, count] : counts) {
      const auto event = header.event_of_id.find(id);
      if (event == header.event_of_id.end()) continue;
      if (last_counts_.size() == kMostCounters) throw Damage("its groups have too many counters");
      // An inherited counter gives each thread's own count.
      const std::uint64_t last = std::exchange(last_counts_[{id, leader.inherit != 0 ? record.tid : 0}], count);
      if (count > last) visit(event->second, count - last);
    }
  }

 private:
  std::map<std::pair<std::uint64_t, Pid>, std::uint64_t> last_counts_;  // by id and thread
};

}  // namespace skewless::importing
