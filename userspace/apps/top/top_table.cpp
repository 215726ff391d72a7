#include "apps/top/top_table.h"

#include <fmt/chrono.h>

#include "apps/cli/messages.h"
#include "apps/cli/summary.h"
#include "read/analysis/script_lines.h"
#include "read/profile/account_text.h"

namespace skewless::cli {
namespace {

double cpus_busy(const profile::Profile& profile, std::uint64_t periods) {
  return static_cast<double>(periods) * static_cast<double>(profile.period()) /
         static_cast<double>(std::max<Nanos>(profile.end - profile.start, 1));
}

}  // namespace

std::string interval_text(const profile::Profile& profile) {
  const std::uint64_t lost = profile.account.samples.lost;
  return fmt::format("{}{:.0f}% CPU, {}", lost == 0 ? "" : fmt::format("{} LOST, ", lost),
                     100 * cpus_busy(profile, profile.total_periods()), samples_text(profile.account));
}

report::Table ranking_table(const profile::Profile& profile, std::span<const analysis::RankedRow> rows,
                            analysis::Ranked what) {
  using enum analysis::Ranked;
  const bool has_lines = std::ranges::any_of(rows, [](const auto& row) { return !row.script_line.empty(); });
  const auto with = [&](const std::string& line, std::vector<std::string> cells) {
    if (has_lines) cells.insert(cells.end() - 1, line);
    return cells;
  };
  report::Table table =
      what == functions
          ? report::Table(with(analysis::ScriptLines::kHeading, {"  self", " total", "library", "function"}), 2)
      : what == threads ? report::Table({" share", "   CPU", "pid", "tid", "process", "thread"}, 4)
                        : report::Table({" share", "   CPU", "pid", "process"}, 3);
  const std::uint64_t all = profile.total_periods();
  for (const analysis::RankedRow& row : rows) {
    const std::string total = profile::percent_text(row.total, all);
    const std::string cpu = fmt::format("{:.0f}%", 100 * cpus_busy(profile, row.total));
    if (what == functions)
      table.add(with(row.script_line, {profile::percent_text(row.self, all), total, row.name.library, row.name.shown}));
    if (what == threads)
      table.add({total, cpu, std::to_string(row.pid), std::to_string(row.tid), row.name.library, row.name.name});
    if (what == processes) table.add({total, cpu, std::to_string(row.pid), row.name.name});
  }
  return table;
}

void print_interval(const profile::Profile& profile, analysis::By order, std::size_t count) {
  std::vector<analysis::RankedRow> rows = analysis::rank(profile, {}, analysis::Ranked::functions, order);
  if (order == analysis::By::self) std::erase_if(rows, [](const auto& row) { return row.self == 0; });
  const std::size_t shown = std::min(count, rows.size());
  const std::time_t end = profile.account.to_unix(profile.end) / kSecond;
  stdout_writer().table(fmt::format("{:%H:%M:%S}  {}", fmt::localtime(end), interval_text(profile)),
                        ranking_table(profile, std::span(rows).first(shown), analysis::Ranked::functions),
                        rows.size() - shown);
}

}  // namespace skewless::cli
