#include "read/report/parts.h"

#include <fmt/core.h>

#include <algorithm>

#include "read/analysis/groups.h"
#include "read/profile/clock_time.h"
#include "read/report/times.h"

namespace skewless::report {
namespace {

double cpu_seconds(const profile::Profile& profile, std::uint64_t periods) {
  return profile.unit() == profile::Unit::time ? static_cast<double>(periods) * profile.amount_per_period() : 0;
}

void write_group_table(const profile::Profile& profile, const std::vector<analysis::Group>& groups,
                       const std::string& title, const std::string& heading, std::size_t top, const TextWriter& out) {
  const bool is_time = profile.unit() == profile::Unit::time;
  // Summed over threads, waiting would drown the rest.
  const auto periods_of = is_time && std::ranges::any_of(groups, &analysis::Group::running_periods)
                              ? &analysis::Group::running_periods
                              : &analysis::Group::periods;
  std::uint64_t all = 0;
  for (const analysis::Group& group : groups) all += group.*periods_of;
  Table table({"share", profile.periods_name(), "CPU", heading}, 3);
  for (const analysis::Group& group : table.limit(groups, top))
    table.add({profile::percent_text(group.*periods_of, all), profile.periods_text(group.*periods_of),
               is_time ? profile::duration_text(cpu_seconds(profile, group.running_periods) * kSecond) : "-",
               group.name.empty() ? "(none)" : group.name});
  if (table.left_out() < groups.size()) out.table(title, table);
}

// "15 min"
std::string round_length_text(Nanos length) {
  for (const auto& [seconds, name] : {std::pair{86400, "d"}, {3600, "h"}, {60, "min"}})
    if (length % (seconds * kSecond) == 0) return fmt::format("{} {}", length / (seconds * kSecond), name);
  return length_text(length);
}

void write_times(const profile::Profile& profile, const TextWriter& out) {
  const std::vector<analysis::Busiest> rows = analysis::by_time(profile);
  if (rows.empty()) return;
  const Nanos width = profile.stretches.stretching.width;
  const bool is_time = profile.unit() == profile::Unit::time;
  const bool has_days =
      profile::clock_text(rows.front().start_unix, "%F") != profile::clock_text(rows.back().start_unix, "%F");
  const auto when = [&](Nanos time) {
    std::string text = profile::clock_text(time, has_days ? "%F %H:%M" : "%H:%M");
    if (width % (60 * kSecond) != 0) text += profile::clock_text(time, ":%S");
    return width % kSecond == 0 ? text : fmt::format("{}.{:03}", text, time % kSecond / kMillisecond);
  };

  Table table({"from", "recorded", is_time ? "CPUs busy" : "a second", profile.periods_name(), "busiest process",
               "busiest function"},
              4);
  Nanos next = rows.front().start_unix;
  for (const analysis::Busiest& row : rows) {
    if (std::exchange(next, row.start_unix + width) != row.start_unix) table.add({"…", "0%", "-", "-", "", ""});
    const double rate = static_cast<double>(row.periods) / to_seconds(std::max(row.recorded, profile.period()));
    const auto share = [&](std::uint64_t periods, const std::string& name) {
      return periods == 0 ? "" : fmt::format("{:>5} {}", profile::percent_text(periods, row.periods), name);
    };
    table.add({when(row.start_unix),
               // The seams between recordings are no gaps.
               profile::percent_text(static_cast<std::uint64_t>(row.recorded + width / 2000),
                                     static_cast<std::uint64_t>(width)),
               is_time ? fmt::format("{:.2f}", rate * profile.amount_per_period())
                       : profile.periods_text(static_cast<std::uint64_t>(rate)),
               profile.periods_text(row.periods),
               share(row.process_periods, row.container.empty() ? row.process : row.process + " in " + row.container),
               share(row.function_periods, row.function ? profile.functions[*row.function].shown() : "")});
  }
  out.table("Every " + round_length_text(width), table);
}

}  // namespace

void write_groups(const profile::Profile& profile, const ReportViews& views, bool overview, const TextWriter& out) {
  const auto write = [&](const char* word, const char* title, const analysis::GroupOf& group_of, bool is_in_overview) {
    if (!views.by.contains(word) && !is_in_overview) return;
    const std::vector<analysis::Group> groups = analysis::by_group(profile, group_of);
    if (views.by.contains(word) || groups.size() > 1) write_group_table(profile, groups, title, word, views.top, out);
  };
  if (views.by.contains("time")) write_times(profile, out);
  write("host", "Hosts", analysis::host_of, overview);
  write("container", "Containers", analysis::container_of, overview);
  write("unit", "Units", analysis::unit_of, false);
  for (const std::string& key : views.label_keys)
    write_group_table(profile, analysis::by_label(profile, key), "Label " + key, key, views.top, out);
}

void write_groups(const profile::Profile& profile, const ReportViews& views, JsonWriter& json) {
  const auto write = [&](const std::string& key, const std::vector<analysis::Group>& groups) {
    json.key(key).objects(groups, [&](const analysis::Group& group) {
      json.field("name", group.name);
      json.field("samples", group.periods);
      json.field("cpu_seconds", cpu_seconds(profile, group.running_periods));
    });
  };
  write("hosts", analysis::by_group(profile, analysis::host_of));
  write("containers", analysis::by_group(profile, analysis::container_of));
  write("units", analysis::by_group(profile, analysis::unit_of));
  std::set<std::string> keys(views.label_keys.begin(), views.label_keys.end());
  for (const profile::Origin& origin : profile.origins)
    for (const recording::Label& label : origin.labels) keys.insert(label.key);
  json.key("labels").object([&] {
    for (const std::string& key : keys) write(key, analysis::by_label(profile, key));
  });
  if (!views.by.contains("time")) return;
  json.key("times").objects(analysis::by_time(profile), [&](const analysis::Busiest& row) {
    json.field("start_unix", to_seconds(row.start_unix));
    json.field("seconds", to_seconds(profile.stretches.stretching.width));
    json.field("recorded_seconds", to_seconds(row.recorded));
    json.field("samples", row.periods);
    json.field("cpu_seconds", cpu_seconds(profile, row.periods));
    json.field("process", row.process);
    json.field("container", row.container);
    json.field("process_samples", row.process_periods);
    json.field("function", row.function ? profile.functions[*row.function].name : "");
    json.field("function_samples", row.function_periods);
  });
}

}  // namespace skewless::report
