#include "read/page/time_slices.h"

#include <cmath>

#include "core/base/id_map.h"
#include "read/profile/intervals.h"

namespace skewless::page {
namespace {

constexpr int kBinsPerDecade = 10;

// Bin 0 begins at a nanosecond.
std::uint32_t bin_of(const profile::Interval& interval) {
  return static_cast<std::uint32_t>(kBinsPerDecade *
                                    std::log10(static_cast<double>(std::max<Nanos>(interval.duration(), 1))));
}

std::vector<SliceCell> cells_by_duration(const profile::Profile& profile,
                                         const std::vector<std::uint32_t>& row_of_tally) {
  const profile::Intervals& intervals = *profile.intervals;
  IdMap<std::uint64_t, std::uint32_t> rows;
  for (std::size_t index = 0; index < profile.tallies.size(); ++index)
    rows[profile::pair_key(profile.tallies[index].thread, profile.tallies[index].stack)] = row_of_tally[index];
  IdMap<std::uint64_t, std::uint64_t> sums;  // by row and bin
  const Nanos period = profile.period();
  for (profile::TaskId task = 0; task < profile.waits.tasks.size(); ++task) {
    const std::optional<profile::ThreadId> thread = profile.waits.tasks[task].thread;
    if (!thread) continue;
    profile.timeline.weighted_samples(*thread, [&, id = *thread](const profile::TimedSample& sample) {
      const profile::TimeSpan whole{sample.time, sample.time + (sample.waiting ? sample.periods * period : 1)};
      // A period of waiting counts where it begins, as it does for --slowest.
      const auto before = [&](Nanos time) {
        return (std::clamp(time, whole.from, whole.until) - whole.from + period - 1) / period;
      };
      for (const profile::RankedSpan& span : intervals.spans(task, !sample.waiting).overlapping(whole)) {
        const auto periods =
            static_cast<std::uint64_t>(sample.waiting ? before(span.until) - before(span.from) : sample.periods);
        if (periods > 0)
          sums[profile::pair_key(rows.at(profile::pair_key(id, sample.stack)), bin_of(intervals.all()[span.rank]))] +=
              periods;
      }
    });
  }
  std::vector<SliceCell> cells;
  cells.reserve(sums.size());
  for (const auto& [key, periods] : sums)
    cells.push_back({static_cast<std::uint32_t>(key >> 32), static_cast<std::uint32_t>(key), periods});
  merge_cells(cells);
  return cells;
}

}  // namespace

void describe_durations(const profile::Profile& profile, const std::vector<std::uint32_t>& row_of_tally,
                        JsonWriter& json) {
  if (!profile.intervals || profile.intervals->chosen().empty() || profile.unit() != profile::Unit::time) return;
  // The timeline does not tell merged threads apart.
  if (std::ranges::count_if(profile.waits.tasks, [](const auto& task) { return task.thread.has_value(); }) >
      std::ssize(profile.threads))
    return;
  const std::span<const profile::Interval> chosen = profile.intervals->chosen();
  const std::uint32_t first = bin_of(chosen.back());
  std::vector<std::uint64_t> counts(bin_of(chosen.front()) - first + 1);
  for (const profile::Interval& interval : chosen) ++counts[bin_of(interval) - first];
  const std::vector<SliceCell> cells = cells_by_duration(profile, row_of_tally);
  json.key("durations").object([&] {
    json.field("name", profile.intervals->name());
    json.key("counts").values(counts);
    json.key("edges").array([&] {
      for (std::size_t bin = first; bin <= first + counts.size(); ++bin)
        json.value(std::pow(10.0, static_cast<double>(bin) / kBinsPerDecade) / kSecond);
    });
    json.key("cells").object([&] {
      json.key("row").values(cells, &SliceCell::row);
      json.key("slice").values(cells, [&](const SliceCell& cell) { return cell.slice - first; });
      json.key("samples").values(cells, &SliceCell::periods);
    });
  });
}

}  // namespace skewless::page
