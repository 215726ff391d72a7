#include "apps/overhead/summary.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

namespace skewless::overhead {
namespace {

using Column = std::function<double(const Run&)>;

std::vector<double> values_in(const std::vector<Run>& runs, const Column& column) {
  std::vector<double> values(runs.size());
  std::ranges::transform(runs, values.begin(), column);
  return values;
}

double wall_seconds(const Run& run) { return to_seconds(run.wall); }
double cpu_seconds(const Run& run) { return to_seconds(run.cpu); }
double cpu_use_percent(const Run& run) { return 100 * cpu_seconds(run) / wall_seconds(run); }

// Empty for a measure that does not apply.
Column column_for(Measure measure, const Plan& plan) {
  if (plan.pid != 0) return measure == Measure::cpu ? cpu_use_percent : Column();
  if (measure == Measure::wall) return wall_seconds;
  if (measure == Measure::cpu) return cpu_seconds;
  if (plan.score_pattern.empty()) return {};
  return [](const Run& run) { return run.score.value_or(0); };
}

Pairs pairs_in(const std::vector<Run>& baseline, const std::vector<Run>& profiled, const Column& column) {
  return {values_in(baseline, column), values_in(profiled, column)};
}

Typical typical_of(const std::vector<Run>& runs, const std::vector<Run>& baseline) {
  const auto middle = [&](const Column& column) { return median(values_in(runs, column)); };
  const auto added_ms = [&](Nanos Run::*part) {
    const Column column = [&](const Run& run) { return to_milliseconds(run.*part); };
    return std::max(0.0, middle(column) - median(values_in(baseline, column)));
  };
  const auto middle_if_any = [&](std::optional<double> Run::*part) -> std::optional<double> {
    if (!(runs.front().*part)) return std::nullopt;
    return middle([&](const Run& run) { return (run.*part).value_or(0); });
  };
  const Column memory = [](const Run& run) { return static_cast<double>(run.profiler_memory_bytes); };
  // A recording gives the collector's own figure; any other includes the shell that reads the prefix.
  const double shell_memory = runs.front().estimated_percent ? 0 : median(values_in(baseline, memory));
  return {.wall_seconds = middle(wall_seconds),
          .cpu_seconds = middle(cpu_seconds),
          .cpu_use_percent = middle(cpu_use_percent),
          .score = middle_if_any(&Run::score),
          .start_ms = added_ms(&Run::start),
          .finish_ms = added_ms(&Run::finish),
          .profiler_cpu_ms = added_ms(&Run::profiler_cpu),
          .profiler_memory_bytes = std::max(0.0, middle(memory) - shell_memory),
          .estimated_percent = middle_if_any(&Run::estimated_percent)};
}

Finding find_overheads(const Plan& plan, const std::vector<Run>& baseline, const std::vector<Run>& runs) {
  Finding finding{.cpu_points = absolute_change(pairs_in(baseline, runs, cpu_use_percent), plan.stopping()),
                  .typical = typical_of(runs, baseline),
                  .runs = runs};
  for (const Measure measure : kMeasures) {
    const Column column = column_for(measure, plan);
    auto change = column ? percent_change(pairs_in(baseline, runs, column), plan.stopping()) : std::nullopt;
    if (!change) continue;
    if (measure == Measure::score && !plan.lower_score_is_better)
      change = Interval{0 - change->value, 0 - change->high, 0 - change->low, change->degrees_of_freedom};
    finding.overheads[measure] = *change;
  }
  return finding;
}

std::vector<std::string> warnings_about(const Summary& summary) {
  const Plan& plan = summary.plan;
  const Measure chief = plan.pid != 0 ? Measure::cpu : plan.score_pattern.empty() ? Measure::wall : Measure::score;
  const Column column = column_for(chief, plan);
  std::vector<std::string> warnings;
  if (const auto drift = drift_percent(values_in(summary.baseline.runs, column)))
    warnings.push_back(fmt::format(
        "drift: the baseline's {} moved by {:+.1f}% from the first half of the rounds to the second. Pairing cancels "
        "slow drift; --warmup or --prepare may remove it.",
        title_of(chief), *drift));

  std::size_t outliers = count_outliers(values_in(summary.baseline.runs, column));
  for (const Finding& finding : summary.configurations) {
    outliers += count_outliers(values_in(finding.runs, column));
    std::uint64_t lost = 0;
    for (const Run& run : finding.runs) lost += run.samples_lost;
    if (lost > 0)
      warnings.push_back(fmt::format("{} lost {} samples, so its collector had less to do.", finding.name, lost));
  }
  if (outliers > 0)
    warnings.push_back(fmt::format(
        "outliers: the {} of {} of {} runs lay far from the rest. The intervals allow for a few; other work on the "
        "machine is the usual cause.",
        title_of(chief), outliers, summary.rounds() * (summary.configurations.size() + 1)));
  if (std::ranges::any_of(summary.baseline.runs, &Run::left_processes))
    warnings.emplace_back(
        "the command left processes running. Their CPU time is not counted, and they may disturb "
        "later runs. Make it wait for them.");
  if (is_saturated(summary))
    warnings.emplace_back(
        "a thread of the process hardly sleeps, so its CPU use cannot rise: it gets less work done instead. Measure it "
        "as a command.");
  if (summary.ending == Ending::max_time)
    warnings.push_back(fmt::format("--max-time ended the rounds before {}.",
                                   plan.rounds != 0 ? fmt::format("all {} were done", plan.rounds)
                                                    : fmt::format("a precision of {}%", plan.precision_percent)));
  return warnings;
}

}  // namespace

const char* name_of(Measure measure) {
  return std::array{"wall", "cpu", "score"}.at(static_cast<std::size_t>(measure));
}

const char* title_of(Measure measure) {
  return std::array{"wall time", "CPU time", "score"}.at(static_cast<std::size_t>(measure));
}

std::optional<Interval> overhead_in(const Overheads& overheads, Measure measure) {
  return overheads.contains(measure) ? std::optional(overheads.at(measure)) : std::nullopt;
}

std::string own_configuration_name(std::uint32_t frequency, std::string_view unwind, recording::Clock clock) {
  return fmt::format("skewless -F {} --unwind {}{}", frequency, unwind,
                     clock == recording::Clock::tick ? " --clock tick" : "");
}

Summary summarize(const Plan& plan, const Runs& runs) {
  Summary summary{
      .plan = plan,
      .ending = runs.ending,
      .baseline = {.name = "baseline", .typical = typical_of(runs.baseline, runs.baseline), .runs = runs.baseline}};
  for (std::size_t index = 0; index < plan.configurations.size(); ++index) {
    summary.configurations.push_back(find_overheads(plan, runs.baseline, runs.configurations[index]));
    summary.configurations.back().name = plan.configurations[index].name;
  }
  summary.warnings = warnings_about(summary);
  return summary;
}

bool has_reached_precision(const Plan& plan, const Runs& runs) {
  // A command that mostly waits has too little CPU time for a percentage of it ever to settle.
  const bool mostly_waits = plan.pid == 0 && median(values_in(runs.baseline, cpu_use_percent)) < 10;
  for (const Measure measure : kMeasures) {
    const Column column = column_for(measure, plan);
    if (!column || (measure == Measure::cpu && mostly_waits)) continue;
    for (const std::vector<Run>& profiled : runs.configurations)
      if (!is_precise(pairs_in(runs.baseline, profiled, column), plan.precision_percent)) return false;
  }
  return true;
}

bool is_saturated(const Summary& summary) {
  return 2 * std::ranges::count_if(summary.baseline.runs, &Run::is_saturated) >= std::ssize(summary.baseline.runs);
}

std::vector<std::string> breaches(const Summary& summary, double limit_percent) {
  std::vector<std::string> found;
  for (const Finding& finding : summary.configurations)
    for (const auto& [measure, overhead] : finding.overheads)
      if (overhead.low > limit_percent)
        found.push_back(fmt::format("{}: {} is worse by {}, which is above the limit of {}%.", finding.name,
                                    title_of(measure), to_text(overhead), limit_percent));
  return found;
}

std::string to_text(const Interval& interval, std::string_view unit) {
  return fmt::format("{:+.2f}{} ({:+.2f} to {:+.2f})", interval.value, unit, interval.low, interval.high);
}

}  // namespace skewless::overhead
