// The ways to write down what the gate has found.
#include <fmt/format.h>

#include <cmath>

#include "apps/gate/gate.h"
#include "apps/overhead/formats.h"
#include "core/base/text.h"
#include "read/profile/account_text.h"
#include "read/report/diff_report.h"

namespace skewless::gate {
namespace {

constexpr std::size_t kMostRowsInComment = 15;

std::string typical_text(const std::vector<double>& seconds) {
  return profile::duration_text(analysis::trimmed_mean(seconds).value * kSecond);
}

std::string functions_text(const Result& result) {
  const std::vector<analysis::Change>& changes = result.functions.changes;
  std::string text = fmt::format(
      "{} of the {} functions with enough samples changed beyond noise, in {} recorded rounds",
      changes.empty() ? "none" : std::to_string(changes.size()), result.functions.tested, result.recorded_rounds());
  if (result.share_explained().value_or(1) >= 0.5) return text;
  const profile::Profile& after = result.comparison->mean(analysis::Comparison::after);
  if (result.request.measure == Measure::wall &&
      result.cpu.verdict.percent.value < result.wall.verdict.percent.value / 2)
    return text + ". The change is mostly in waiting: record both with --off-cpu to see where";
  text += ". Most of the change is spread over functions that each show too little of it";
  if (after.account.capture.user_only) text += ", or lies in the kernel, which only root can sample";
  return result.request.by == analysis::By::self ? text + ". Try --by total" : text;
}

std::string markdown_row(const std::vector<std::string>& cells) {
  std::string text = "|";
  for (const std::string& cell : cells) text += " " + overhead::markdown_text(cell) + " |";
  return text + "\n";
}

// The first row has the headings.
std::string markdown_table(const std::vector<std::vector<std::string>>& rows) {
  if (rows.size() < 2) return "";
  std::string text = "\n" + markdown_row(rows.front());
  for (std::size_t column = 2; column < rows.front().size(); ++column) text += "|--:";
  text += "|---|---|\n";
  const std::size_t changes = rows.size() - 1;
  for (std::size_t row = 1; row <= std::min(changes, kMostRowsInComment); ++row) text += markdown_row(rows[row]);
  if (changes <= kMostRowsInComment) return text;
  return text + fmt::format("\n{} smaller changes are left out.\n", changes - kMostRowsInComment);
}

}  // namespace

std::string verdict_text(const Result& result) {
  const analysis::Verdict& verdict = result.judged().verdict;
  const std::string change =
      fmt::format("{} changed by {}", title_of(result.request.measure), report::percent_change_text(verdict.percent));
  const double limit = result.request.limit_percent;
  if (verdict.outcome != analysis::Outcome::unclear)
    return fmt::format("{}, which is {} the limit of {}%.", change,
                       verdict.outcome == analysis::Outcome::slower ? "above" : "within", limit);
  if (verdict.mean_percent)
    return fmt::format("{} in a typical run, {}", change, report::slow_runs_text(*verdict.mean_percent, limit));
  const std::string doubt = fmt::format("{}, and {} {} cannot tell that from the limit of {}%.", change,
                                        result.rounds(), result.rounds() == 1 ? "round" : "rounds", limit);
  if (const std::optional<double> seconds = result.seconds_needed(); seconds && verdict.runs_needed)
    return fmt::format("{} It would take about {} rounds: give --max-time {:.0f}s.", doubt, *verdict.runs_needed,
                       std::ceil(*seconds));
  return doubt + " It is so near the limit that no practical number of rounds would.";
}

void write_text(const Result& result, const report::TextWriter& out) {
  out.topic("before", printable(result.request.before));
  out.topic("after", printable(result.request.after));
  out.topic("rounds", fmt::format("{}, with 95% intervals", result.rounds()));
  for (const Measure measure : {Measure::cpu, Measure::wall}) {
    const Times& times = result.times(measure);
    out.topic(title_of(measure), fmt::format("{}, from {} to {}", report::percent_change_text(times.verdict.percent),
                                             typical_text(times.before), typical_text(times.after)));
  }
  if (!result.comparison) return;
  out.topic("functions", functions_text(result));
  report::write_changes_text(result.functions, result.comparison->matching(), result.request.by, {}, out);
}

std::string as_markdown(const Result& result) {
  const auto outcome = static_cast<std::size_t>(result.judged().verdict.outcome);
  std::string text =
      fmt::format("**{}:** {}\n\n| {} rounds | before | after | change, with its 95% interval |\n|---|--:|--:|--:|\n",
                  std::array{"Passed", "Slower", "Cannot tell"}.at(outcome), verdict_text(result), result.rounds());
  for (const Measure measure : {Measure::cpu, Measure::wall}) {
    const Times& times = result.times(measure);
    text += fmt::format("| {} | {} | {} | {} |\n", title_of(measure), typical_text(times.before),
                        typical_text(times.after), report::percent_change_text(times.verdict.percent));
  }
  if (result.comparison) {
    text += fmt::format("\nBy {} time, {}.\n", result.request.by == analysis::By::self ? "self" : "total",
                        functions_text(result));
    text += markdown_table(report::change_rows(result.functions, result.comparison->matching(), {}));
  }
  for (const std::string& warning : result.warnings) text += "\nWarning: " + overhead::markdown_text(warning) + "\n";
  return text;
}

std::string as_json(const Result& result) {
  return overhead::json_document([&](JsonWriter& json) {
    json.field("version", 1);
    json.field("outcome", name_of(result.judged().verdict.outcome));
    json.field("measure", name_of(result.request.measure));
    json.field("limit_percent", result.request.limit_percent);
    json.field("rounds", result.rounds());
    json.field("rounds_needed", result.judged().verdict.runs_needed);
    json.field("seconds_needed", result.seconds_needed());
    for (const Measure measure : {Measure::cpu, Measure::wall}) {
      const Times& times = result.times(measure);
      json.key(name_of(measure)).object([&] {
        report::write_percent_json(times.verdict.percent, json);
        json.field("mean_percent", times.verdict.mean_percent);
        json.key("before").values(times.before);
        json.key("after").values(times.after);
      });
    }
    json.field("recorded_rounds", result.recorded_rounds());
    json.field("tested", result.functions.tested);
    const analysis::Matching none;
    report::write_changes_json(result.functions.changes, result.comparison ? result.comparison->matching() : none,
                               json.key("changes"));
    json.key("warnings").values(result.warnings, printable);
  });
}

}  // namespace skewless::gate
