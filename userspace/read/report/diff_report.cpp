#include "read/report/diff_report.h"

#include <fmt/format.h>

#include <cmath>

#include "read/profile/event_text.h"

namespace skewless::report {

Wording::Wording(const profile::Profile& profile)
    : unit(profile.unit()),
      what(unit == profile::Unit::time    ? "time"
           : unit == profile::Unit::bytes ? fmt::format("bytes {}", description_of(profile.heap.measure))
                                          : profile.periods_name()) {}

std::string Wording::amount(double value) const {
  if (unit == profile::Unit::bytes) return profile::bytes_text(value);
  return unit == profile::Unit::time ? fmt::format("{:.3f} s", value) : fmt::format("{:.0f}", value);
}

std::string Wording::interval(const analysis::Interval& amounts) const {
  return signed_amount(amounts.low) + " to " + signed_amount(amounts.high);
}

std::string change_text(double before, double after) {
  return before == 0 ? "new" : fmt::format("{:+.1f}%", 100 * (after - before) / before);
}

std::string slow_runs_text(double mean_percent, double limit_percent) {
  return fmt::format(
      "but some runs took far more, and put the mean at {:+.1f}%, above the limit of {}%. If the machine caused them, "
      "more runs will even them out.",
      mean_percent, limit_percent);
}

std::string percent_change_text(const analysis::Interval& percent) {
  if (!std::isfinite(percent.high)) return fmt::format("{:+.1f}%", percent.value);
  return fmt::format("{:+.1f}% ({:+.1f} to {:+.1f})", percent.value, percent.low, percent.high);
}

std::string changed_function_text(const analysis::Matching& matching, profile::FunctionId function) {
  const auto earlier = matching.earlier_names.find(function);
  return matching.functions[function].shown() +
         (earlier == matching.earlier_names.end() ? "" : ", in place of " + earlier->second);
}

std::vector<std::vector<std::string>> change_rows(const analysis::Diff& diff, const analysis::Matching& matching,
                                                  const Wording& wording) {
  std::vector<std::vector<std::string>> rows{{"change", "", "before", "after", "library", "function"}};
  if (diff.whole.interval) rows.front().insert(rows.front().begin() + 2, "95% interval");
  for (const analysis::Change& change : diff.changes) {
    rows.push_back({wording.signed_amount(change.after - change.before), change_text(change.before, change.after),
                    wording.amount(change.before), wording.amount(change.after),
                    matching.functions[change.function].library, changed_function_text(matching, change.function)});
    if (change.interval) rows.back().insert(rows.back().begin() + 2, wording.interval(*change.interval));
  }
  return rows;
}

void write_changes_text(const analysis::Diff& diff, const analysis::Matching& matching, analysis::By by,
                        const Wording& wording, const TextWriter& out) {
  if (diff.changes.empty()) return;
  const std::vector<std::vector<std::string>> rows = change_rows(diff, matching, wording);
  Table table(rows.front(), rows.front().size() - 2);
  for (const std::vector<std::string>& row : std::span(rows).subspan(1)) table.add(row);
  out.table(fmt::format("Changes in {} {}", by == analysis::By::self ? "self" : "total", wording.what), table);
}

void write_changes_json(std::span<const analysis::Change> changes, const analysis::Matching& matching,
                        JsonWriter& json) {
  json.objects(changes, [&](const analysis::Change& change) {
    const profile::Function& function = matching.functions[change.function];
    json.field("name", function.name);
    if (const auto earlier = matching.earlier_names.find(change.function); earlier != matching.earlier_names.end())
      json.field("earlier_name", earlier->second);
    json.field("library", function.library);
    json.field("file", matching.files[function.file]);
    json.field("line", function.first_line());
    json.field("before", change.before);
    json.field("after", change.after);
    json.field("p_value", change.p_value);
    if (!change.interval) return;
    json.field("low", change.interval->low);
    json.field("high", change.interval->high);
  });
}

void write_percent_json(const analysis::Interval& percent, JsonWriter& json) {
  json.field("percent", percent.value);
  json.field("low", percent.low);
  json.field("high", percent.high);
}

}  // namespace skewless::report
