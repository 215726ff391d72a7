#include "read/import/weights.h"

namespace skewless::importing {

void Weights::add(const PerfHeader& header, const EventRecord& record, const process::PerfSample& sample,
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

}  // namespace skewless::importing
