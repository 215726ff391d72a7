#include "apps/cli/split.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "apps/cli/messages.h"
#include "read/analysis/groups.h"

namespace skewless::cli {
namespace {

// A host that comes or goes may be a change in the fleet, or one in what was recorded.
void warn_of_absent_hosts(Inputs& inputs, const ReadOptions& options, profile::TimeSpan span) {
  std::map<std::string, profile::TimeSpan> hosts;
  for (const profile::Listing* listing : inputs.listings(options)) {
    profile::TimeSpan& own =
        hosts.try_emplace(listing->origin.host, profile::TimeSpan{listing->start, listing->end}).first->second;
    own.until = std::max(own.until, listing->end);
  }
  for (const auto& [host, own] : hosts)
    if (own.within(span).length() < span.length() / 100 * 98)
      say(fmt::format("warning: {} was recorded only from {}, and counts as idle outside that. --host chooses hosts.",
                      host, profile::clock_span_text(own.from, own.until)));
}

profile::Profile load_side(Inputs& inputs, const ReadOptions& options, bool with_total_time) {
  // Few and long, since neighbouring stretches are not independent.
  constexpr Nanos kMostStretches = 20;
  constexpr Nanos kShortestStretch = 100 * kMillisecond;
  const profile::TimeSpan span = inputs.span(options);
  const Nanos length = span.until - span.from;
  const Nanos width = length / std::clamp<Nanos>(length / kShortestStretch, 1, kMostStretches) + 1;
  ReadOptions stretched = options;
  stretched.stretching = {span.from, width, with_total_time};
  stretched.leaves_out_gaps = true;
  profile::Profile side = inputs.load(stretched);

  auto& stretches = side.stretches.by_start_unix;
  Nanos recorded = 0;
  Nanos longest = 0;
  for (const auto& [start, stretch] : stretches) {
    recorded += stretch.recorded;
    longest = std::max(longest, stretch.recorded);
  }
  std::erase_if(stretches, [](const auto& each) { return each.second.recorded == 0; });
  if (std::ranges::count_if(stretches, [&](const auto& each) { return 2 * each.second.recorded > longest; }) < 2)
    fail_usage("too little was recorded from {} to tell how it varies. Give a wider range, or another --split.",
               profile::clock_span_text(span.from, span.until));
  side.scale = 60 / to_seconds(recorded);
  return side;
}

}  // namespace

std::vector<profile::Profile> load_around(Inputs& inputs, const profile::Moment& split, ReadOptions options,
                                          bool with_total_time) {
  const auto exactly = [](Nanos time) { return profile::Moment{profile::Moment::Kind::unix_time, time}; };
  const profile::TimeSpan span = inputs.span(options);
  const bool counts_from_start = split.kind == profile::Moment::Kind::after_start;
  const Nanos time = split.to_unix(counts_from_start ? inputs.recorded_span(options) : span);
  if (time <= span.from || time >= span.until)
    fail_usage("--split is at {}, and must lie within the time that is read, from {}.", profile::clock_text(time),
               profile::clock_span_text(span.from, span.until));
  using enum profile::HeapMeasure;
  if (options.heap_measure && options.heap_measure != allocated && options.heap_measure != managed)
    fail_usage("--split compares rates, so --heap must be allocated or managed.");
  if (options.event.empty() && !options.heap_measure) options.event = inputs.listings(options).front()->first_event;
  warn_of_absent_hosts(inputs, options, span);

  std::vector<profile::Profile> sides;
  for (const profile::TimeSpan side : {profile::TimeSpan{span.from, time}, {time, span.until}}) {
    options.from = exactly(side.from);
    options.to = exactly(side.until);
    sides.push_back(load_side(inputs, options, with_total_time));
    if (options.heap_measure || sides.back().unit() != profile::Unit::bytes) continue;
    // Only reading tells whether the heap is a runtime's. For any other, a range makes `live` the default.
    options.heap_measure = sides.back().heap.measure == managed ? managed : allocated;
    if (options.heap_measure == allocated) sides.back() = load_side(inputs, options, with_total_time);
  }
  return sides;
}

std::string split_side_text(const profile::Profile& side) {
  return "a minute, from " + profile::clock_span_text(side.account.to_unix(side.start), side.account.to_unix(side.end));
}

void write_split_groups(std::span<const profile::Profile> sides, const report::Wording& wording,
                        const report::TextWriter& out) {
  constexpr std::size_t kMostRows = 15;
  const auto write = [&](const char* title, const char* heading, const analysis::GroupOf& group_of) {
    std::map<std::string, std::array<double, 2>> amounts;
    for (std::size_t side = 0; side < sides.size(); ++side)
      for (const analysis::Group& group : analysis::by_group(sides[side], group_of))
        amounts[group.name].at(side) = static_cast<double>(group.periods) * sides[side].amount_per_period();
    if (amounts.size() < 2) return;
    std::vector<std::pair<std::string, std::array<double, 2>>> rows(amounts.begin(), amounts.end());
    std::ranges::stable_sort(rows, std::greater{},
                             [](const auto& row) { return std::abs(row.second[1] - row.second[0]); });
    report::Table table({"change", "", "before", "after", heading}, 4);
    for (const auto& [name, amount] : table.limit(rows, kMostRows))
      table.add({wording.signed_amount(amount[1] - amount[0]), report::change_text(amount[0], amount[1]),
                 wording.amount(amount[0]), wording.amount(amount[1]), name.empty() ? "(none)" : name});
    out.table(title, table);
  };
  write("Hosts, by their means", "host", analysis::host_of);
  write("Containers, by their means", "container", analysis::container_of);
}

}  // namespace skewless::cli
