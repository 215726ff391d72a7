#include "read/analysis/comparison.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "read/profile/merge.h"

namespace skewless::analysis {

Comparison::Recordings::Recordings(std::span<const profile::Profile> profiles) : recordings(profiles) {
  if (profiles.size() == 1) {
    std::vector<profile::FunctionId>& same = functions.emplace_back(profiles.front().functions.size());
    std::iota(same.begin(), same.end(), 0);
    return;
  }
  profile::MergeOptions options;
  for (const profile::Profile& each : profiles)
    options.frequency = std::max(options.frequency, each.account.capture.frequency);
  profile::Merger merger(options);
  std::vector<std::size_t> order(profiles.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t index) { return profiles[index].account.capture.start_unix; });
  functions.resize(profiles.size());
  for (const std::size_t index : order) {
    merger.add(profiles[index], fmt::format("run {}", index + 1));
    functions[index] = merger.functions_of(profiles[index]);
  }
  merged = merger.finish();
  merged->scale /= static_cast<double>(profiles.size());
}

Comparison::Comparison(std::span<const profile::Profile> first, std::span<const profile::Profile> second)
    : sides_{Recordings(first), Recordings(second)}, matching_(match_functions(mean(before), mean(after))) {}

const profile::Profile& Comparison::mean(Side side) const {
  const Recordings& own = sides_[side];
  return own.merged ? *own.merged : own.recordings.front();
}

std::vector<Run> Comparison::runs(Side side, By by) const {
  const Recordings& own = sides_[side];
  const std::vector<profile::FunctionId>& matched = side == before ? matching_.of_before : matching_.of_after;
  std::vector<Run> found;
  if (!mean(side).stretches.by_start_unix.empty())
    return runs_of_stretches(mean(side), matched, matching_.functions.size(), by);
  for (std::size_t index = 0; index < own.recordings.size(); ++index) {
    std::vector<profile::FunctionId> places = own.functions[index];
    for (profile::FunctionId& place : places) place = matched[place];
    found.push_back(run_of(own.recordings[index], places, matching_.functions.size(), by));
  }
  return found;
}

Diff Comparison::diff(double min_percent, By by, double false_alarm_rate) const {
  return analysis::diff(runs(before, by), runs(after, by), min_percent, false_alarm_rate);
}

}  // namespace skewless::analysis
