// The summary as text, Markdown and CSV.
#include <boost/algorithm/string/predicate.hpp>
#include <boost/algorithm/string/replace.hpp>
#include <set>

#include "apps/overhead/formats.h"
#include "core/base/error.h"
#include "core/base/text.h"

namespace skewless::overhead {
namespace {

std::string noise_remark(const Interval& interval, std::size_t rounds) {
  if (!interval.includes_zero()) return "";
  if (interval.half_width() == 0) return "  the same in every round";
  const auto needed = rounds_to_settle(interval, rounds);
  return "  not distinguishable from noise; " + (needed ? fmt::format("about {} rounds would settle it", *needed)
                                                        : "no practical number of rounds would settle it");
}

std::string own_values(const Summary& summary, const Typical& typical) {
  if (summary.plan.pid != 0) return fmt::format("CPU use {:.3f}% of a core", typical.cpu_use_percent);
  return fmt::format("wall time {:.4g} s, CPU time {:.4g} s{}", typical.wall_seconds, typical.cpu_seconds,
                     typical.score ? fmt::format(", score {:.6g}", *typical.score) : "");
}

double in_megabytes(double bytes) { return bytes / 1e6; }

std::string csv_text(std::string_view raw) {
  // A spreadsheet would run a cell that begins like a formula.
  const char* guard = raw.find_first_of("=+-@") == 0 ? "'" : "";
  return fmt::format("\"{}{}\"", guard, boost::replace_all_copy(printable(raw), "\"", "\"\""));
}

}  // namespace

std::string markdown_text(std::string_view raw) {
  std::string text;
  for (const char c : printable(raw)) {
    if (std::string_view("\\`*_[]<>|&!~#$@").find(c) != std::string_view::npos) text += '\\';
    text += c;
  }
  return text;
}

std::string headline(const Summary& summary, bool with_arguments) {
  const Plan& plan = summary.plan;
  if (plan.pid == 0)
    return fmt::format("{}: {} rounds",
                       printable(shell_words(std::span(plan.command).first(with_arguments ? plan.command.size() : 1))),
                       summary.rounds());
  return fmt::format("pid {}: {} rounds of {} s windows", plan.pid, summary.rounds(), to_seconds(plan.window));
}

std::string as_text(const Summary& summary) {
  std::string text = fmt::format("{}, with 95% intervals; positive is worse\n\nbaseline\n  {}\n",
                                 headline(summary, true), own_values(summary, summary.baseline.typical));
  const auto add_line = [&](const char* title, const std::string& rest) {
    text += fmt::format("  {:<11}{}\n", title, rest);
  };
  for (const Finding& finding : summary.configurations) {
    const Typical& typical = finding.typical;
    text += "\n" + printable(finding.name) + "\n";
    if (summary.plan.pid != 0) {
      text += "  " + own_values(summary, typical) + "\n";
      add_line("added", to_text(finding.cpu_points, " points") + noise_remark(finding.cpu_points, summary.rounds()));
    }
    for (const auto& [measure, overhead] : finding.overheads)
      add_line(title_of(measure), to_text(overhead) + noise_remark(overhead, summary.rounds()));
    if (typical.estimated_percent)
      add_line("estimate", fmt::format("{:+.2f}%, by the recordings' own account", *typical.estimated_percent));
    add_line("profiler",
             fmt::format("{:.1f} ms to start, {:.1f} ms to finish, {:.1f} ms of CPU time, {:.1f} MB", typical.start_ms,
                         typical.finish_ms, typical.profiler_cpu_ms, in_megabytes(typical.profiler_memory_bytes)));
  }
  return text;
}

std::string as_markdown(const Summary& summary) {
  const bool watched = summary.plan.pid != 0;
  std::set<Measure> shown;
  for (const Finding& finding : summary.configurations)
    for (const auto& [measure, overhead] : finding.overheads) shown.insert(measure);

  std::string text = fmt::format("{}. Baseline: {}. Intervals are 95%, and positive is worse.\n\n| configuration |",
                                 markdown_text(headline(summary, summary.plan.shares_arguments)),
                                 own_values(summary, summary.baseline.typical));
  if (watched) text += " added CPU use |";
  for (const Measure measure : shown) text += fmt::format(" {} |", title_of(measure));
  text += " start | finish | profiler's CPU time | profiler's memory |\n|---|";
  for (std::size_t column = 0; column < shown.size() + (watched ? 5 : 4); ++column) text += "--:|";

  const auto cell = [](const std::optional<Interval>& interval, std::string_view unit) -> std::string {
    if (!interval) return " |";
    return fmt::format(" {}{} |", to_text(*interval, unit),
                       interval->includes_zero() ? ", not distinguishable from noise" : "");
  };
  for (const Finding& finding : summary.configurations) {
    text += fmt::format("\n| {} |", markdown_text(finding.name));
    if (watched) text += cell(finding.cpu_points, " points");
    for (const Measure measure : shown) text += cell(overhead_in(finding.overheads, measure), "%");
    const Typical& typical = finding.typical;
    text += fmt::format(" {:.0f} ms | {:.0f} ms | {:.0f} ms | {:.1f} MB |", typical.start_ms, typical.finish_ms,
                        typical.profiler_cpu_ms, in_megabytes(typical.profiler_memory_bytes));
  }
  for (const std::string& warning : summary.warnings) text += "\n\nWarning: " + markdown_text(warning);
  return text + "\n";
}

std::string as_csv(const Summary& summary) {
  std::string text = "name,rounds";
  for (const Measure measure : kMeasures) text += fmt::format(",{0}_percent,{0}_low,{0}_high", name_of(measure));
  text += ",cpu_use_points,cpu_use_low,cpu_use_high,start_ms,finish_ms,profiler_cpu_ms,profiler_memory_bytes\n";
  const auto cells = [](const std::optional<Interval>& interval) {
    return interval ? fmt::format(",{:.4f},{:.4f},{:.4f}", interval->value, interval->low, interval->high) : ",,,";
  };
  for (const Finding& finding : summary.configurations) {
    text += fmt::format("{},{}", csv_text(finding.name), summary.rounds());
    for (const Measure measure : kMeasures) text += cells(overhead_in(finding.overheads, measure));
    const Typical& typical = finding.typical;
    text += fmt::format("{},{:.3f},{:.3f},{:.3f},{:.0f}\n", cells(finding.cpu_points), typical.start_ms,
                        typical.finish_ms, typical.profiler_cpu_ms, typical.profiler_memory_bytes);
  }
  return text;
}

Format format_for(const std::string& path) {
  if (boost::iends_with(path, ".json")) return as_json;
  if (boost::iends_with(path, ".csv")) return as_csv;
  if (boost::iends_with(path, ".md")) return as_markdown;
  if (boost::iends_with(path, ".svg")) return as_svg;
  fail_usage("cannot tell a format from the name {}. End it in .json, .csv, .md or .svg.", path);
}

}  // namespace skewless::overhead
