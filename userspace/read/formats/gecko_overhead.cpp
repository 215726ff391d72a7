// Gecko's block for the profiler's own cost: a row for each sample, and statistics of the rows, all in microseconds.
#include <algorithm>
#include <optional>

#include "read/formats/gecko_document.h"

namespace skewless::formats::gecko {
namespace {

void write_extremes(JsonWriter& json, std::string_view name, const profile::Extremes& values) {
  json.field(fmt::format("min{}", name), to_microseconds(values.min()));
  json.field(fmt::format("max{}", name), to_microseconds(values.max()));
  json.field(fmt::format("mean{}", name), values.mean() / kMicrosecond);
}

}  // namespace

void write_overhead(Document& document, profile::ProcessId process, bool with_collector) {
  const profile::Profile& profile = document.profile;
  auto collector = with_collector ? profile.collector_costs.begin() : profile.collector_costs.end();
  JsonWriter& json = document.json;
  profile::Extremes intervals, overheads, lockings, cleanings, counters, threads;
  std::optional<profile::TimedCost> sample;
  // The collector's work goes into the row of the sample before it.
  const auto finish_row = [&](Nanos next_time) {
    if (!sample) return;
    const Nanos locking = sample->ring_ns, walking = sample->walk_ns;
    Nanos counting = 0, cleaning = 0;
    for (; collector != profile.collector_costs.end() && collector->time < next_time; ++collector) {
      if (collector->time < profile.start) continue;
      counting += std::max<Nanos>(collector->counters, 0);
      cleaning += std::max<Nanos>(collector->expiry, 0);
    }
    overheads.add(locking + cleaning + counting + walking);
    lockings.add(locking);
    cleanings.add(cleaning);
    counters.add(counting);
    threads.add(walking);
    json.row(to_microseconds(sample->time - document.origin()), to_microseconds(locking), to_microseconds(cleaning),
             to_microseconds(counting), to_microseconds(walking));
  };
  json.key("profilerOverhead").object([&] {
    document.table("samples", {"time", "locking", "expiredMarkerCleaning", "counters", "threads"}, [&] {
      profile.timeline.costs(process, [&](const profile::TimedCost& next) {
        finish_row(next.time);
        if (sample) intervals.add(next.time - sample->time);
        sample = next;
      });
      finish_row(profile.end + 1);
    });
    if (!sample) return;
    const double duration = intervals.total() > 0 ? intervals.total() : static_cast<double>(profile.period());
    json.key("statistics").object([&] {
      json.field("profiledDuration", duration / kMicrosecond);
      json.field("samplingCount", overheads.count());
      json.field("overheadDurations", overheads.total() / kMicrosecond);
      json.field("overheadPercentage", overheads.total() / duration);
      write_extremes(json, "Interval", intervals);
      write_extremes(json, "Overhead", overheads);
      write_extremes(json, "Lockings", lockings);
      write_extremes(json, "Cleaning", cleanings);
      write_extremes(json, "Counter", counters);
      write_extremes(json, "Thread", threads);
    });
  });
}

}  // namespace skewless::formats::gecko
