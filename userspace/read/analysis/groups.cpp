#include "read/analysis/groups.h"

#include <algorithm>
#include <map>

#include "core/base/error.h"
#include "read/profile/intervals.h"

namespace skewless::analysis {
namespace {

std::vector<Group> largest_first(const std::map<std::string, Group>& by_name) {
  std::vector<Group> groups;
  for (const auto& [name, group] : by_name)
    if (group.periods > 0) groups.push_back({name, group.periods, group.running_periods});
  std::ranges::stable_sort(groups, std::greater{},
                           [](const Group& group) { return std::pair(group.running_periods, group.periods); });
  return groups;
}

}  // namespace

std::string container_of(const profile::Profile&, const profile::Process& process) {
  return process.cgroup.container_title();
}

std::string unit_of(const profile::Profile&, const profile::Process& process) { return process.cgroup.unit; }

std::string host_of(const profile::Profile& profile, const profile::Process& process) {
  return profile.origins[process.origin].host;
}

std::vector<Group> by_group(const profile::Profile& profile, const GroupOf& group_of) {
  std::map<std::string, Group> by_name;
  for (const profile::Process& process : profile.processes) {
    Group& group = by_name[group_of(profile, process)];
    for (const profile::ThreadId thread : process.threads) {
      group.periods += profile.threads[thread].periods;
      group.running_periods += profile.threads[thread].running_periods;
    }
  }
  return largest_first(by_name);
}

std::vector<Group> by_label(const profile::Profile& profile, const std::string& key) {
  const auto value_in = [&](const std::vector<recording::Label>& labels) {
    const auto found = std::ranges::find(labels, key, &recording::Label::key);
    return found != labels.end() ? found->value : "";
  };
  if (std::ranges::any_of(profile.origins, [&](const profile::Origin& origin) {
        return std::ranges::count(origin.labels, key, &recording::Label::key) != 0;
      }))
    return by_group(profile, [&](const profile::Profile&, const profile::Process& process) {
      return value_in(profile.origins[process.origin].labels);
    });
  if (!profile.intervals)
    fail_usage(
        "no recording has a label '{0}'. Go's pprof labels are recorded with --off-cpu, and grouped in one recording "
        "at a time: name one, or filter with --label {0}=VALUE.",
        key);
  std::map<std::string, Group> by_name;
  for (const profile::Tally& tally : profile.tallies) {
    const auto add = [&](const std::string& name, std::uint64_t periods) {
      by_name[name].periods += periods;
      if (!tally.waiting && profile.unit() == profile::Unit::time) by_name[name].running_periods += periods;
    };
    std::uint64_t left = tally.periods;
    if (const profile::Intervals::LabelledPeriods* labelled = profile.intervals->labelled(tally))
      for (const auto& [number, periods] : *labelled) {
        const std::uint64_t part = std::min(periods, left);
        add(value_in(profile.intervals->labels(number)), part);
        left -= part;
      }
    add("", left);
  }
  return largest_first(by_name);
}

std::vector<Busiest> by_time(const profile::Profile& profile) {
  std::vector<Busiest> rows;
  for (const auto& [start, stretch] : profile.stretches.by_start_unix) {
    Busiest& row = rows.emplace_back(Busiest{start, stretch.recorded});
    std::map<std::pair<std::string, std::string>, std::uint64_t> by_name;
    for (const auto& [id, periods] : stretch.running) {
      by_name[{profile.processes[id].name, container_of(profile, profile.processes[id])}] += periods;
      row.periods += periods;
    }
    for (const auto& [name, periods] : by_name)
      if (periods > row.process_periods)
        std::tie(row.process, row.container, row.process_periods) = std::tie(name.first, name.second, periods);
    for (const auto& [id, weights] : stretch.functions) {
      const std::uint64_t self = profile.functions[id].kind == profile::CodeKind::waiting ? 0 : weights.self.periods;
      if (self > row.function_periods || (self == row.function_periods && id < row.function)) {
        row.function = id;
        row.function_periods = self;
      }
    }
  }
  return rows;
}

}  // namespace skewless::analysis
