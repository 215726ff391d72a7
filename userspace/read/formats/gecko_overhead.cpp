// Gecko's block for the profiler's own cost: a row for each sample, and statistics of the rows, all in microseconds.
#include <algorithm>
#include <optional>

#include "read/formats/gecko_document.h"

namespace skewless::formats::gecko {
namespace {

struct OverheadRow {
  Nanos time = 0;
  Nanos locking = 0;
  Nanos cleaning = 0;
  Nanos counters = 0;
  Nanos threads = 0;
};

class OverheadStatistics {
 public:
  void add(const OverheadRow& row) {
    if (overhead_.count() > 0) interval_.add(row.time - last_time_);
    last_time_ = row.time;
    overhead_.add(row.locking + row.cleaning + row.counters + row.threads);
    locking_.add(row.locking);
    cleaning_.add(row.cleaning);
    counters_.add(row.counters);
    threads_.add(row.threads);
  }

  void write(JsonWriter& json, Nanos period) const {
    if (overhead_.count() == 0) return;
    const double duration = interval_.total() > 0 ? interval_.total() : static_cast<double>(period);
    const auto extremes = [&](std::string_view name, const profile::Extremes& values) {
      json.field(fmt::format("min{}", name), to_microseconds(values.min()));
      json.field(fmt::format("max{}", name), to_microseconds(values.max()));
      json.field(fmt::format("mean{}", name), values.mean() / kMicrosecond);
    };
    json.key("statistics").object([&] {
      json.field("profiledDuration", duration / kMicrosecond);
      json.field("samplingCount", overhead_.count());
      json.field("overheadDurations", overhead_.total() / kMicrosecond);
      json.field("overheadPercentage", overhead_.total() / duration);
      extremes("Interval", interval_);
      extremes("Overhead", overhead_);
      extremes("Lockings", locking_);
      extremes("Cleaning", cleaning_);
      extremes("Counter", counters_);
      extremes("Thread", threads_);
    });
  }

 private:
  Nanos last_time_ = 0;
  profile::Extremes interval_, overhead_, locking_, cleaning_, counters_, threads_;
};

}  // namespace

void write_overhead(Document& document, profile::ProcessId process, bool with_collector) {
  const profile::Profile& profile = document.profile;
  auto collector = with_collector ? profile.collector_costs.begin() : profile.collector_costs.end();
  OverheadStatistics statistics;
  std::optional<OverheadRow> row;
  // The collector's work goes into the row of the sample before it.
  const auto finish_row = [&](Nanos next_time) {
    if (!row) return;
    for (; collector != profile.collector_costs.end() && collector->time < next_time; ++collector) {
      if (collector->time < profile.start) continue;
      row->counters += std::max<Nanos>(collector->counters, 0);
      row->cleaning += std::max<Nanos>(collector->expiry, 0);
    }
    statistics.add(*row);
    document.json.row(to_microseconds(row->time - document.origin()), to_microseconds(row->locking),
                      to_microseconds(row->cleaning), to_microseconds(row->counters), to_microseconds(row->threads));
  };
  document.json.key("profilerOverhead").object([&] {
    document.table("samples", {"time", "locking", "expiredMarkerCleaning", "counters", "threads"}, [&] {
      profile.timeline.costs(process, [&](const profile::TimedCost& cost) {
        finish_row(cost.time);
        row = {.time = cost.time, .locking = cost.ring_ns, .threads = cost.walk_ns};
      });
      finish_row(profile.end + 1);
    });
    statistics.write(document.json, profile.period());
  });
}

}  // namespace skewless::formats::gecko
