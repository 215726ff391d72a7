// The changes that `diff` and `gate` have found, as text and as JSON.
#pragma once

#include <string>

#include "core/base/json_writer.h"
#include "read/analysis/diff.h"
#include "read/analysis/matching.h"
#include "read/report/text_writer.h"

namespace skewless::report {

// How to speak of what is compared.
struct Wording {
  Wording() = default;
  explicit Wording(const profile::Profile& profile);

  std::string amount(double value) const;
  std::string signed_amount(double value) const { return (value >= 0 ? "+" : "") + amount(value); }
  std::string interval(const analysis::Interval& amounts) const;
  std::string worse() const { return unit == profile::Unit::time ? "slower" : "higher in " + what; }

  profile::Unit unit = profile::Unit::time;
  std::string what = "time";
};

// "+12.5%", or "new".
std::string change_text(double before, double after);
// "+12.5% (+9.0 to +16.1)"
std::string percent_change_text(const analysis::Interval& percent);
// Ends a sentence on the change of a typical run, for a verdict that has a `mean_percent`.
std::string slow_runs_text(double mean_percent, double limit_percent);
// A function of a diff for people, with the name that it had before.
std::string changed_function_text(const analysis::Matching& matching, profile::FunctionId function);

// The headings, and then a row for each change. All but the last two columns are numbers.
std::vector<std::vector<std::string>> change_rows(const analysis::Diff& diff, const analysis::Matching& matching,
                                                  const Wording& wording);
void write_changes_text(const analysis::Diff& diff, const analysis::Matching& matching, analysis::By by,
                        const Wording& wording, const TextWriter& out);
void write_changes_json(std::span<const analysis::Change> changes, const analysis::Matching& matching,
                        JsonWriter& json);
// The fields `percent`, `low` and `high`.
void write_percent_json(const analysis::Interval& percent, JsonWriter& json);

}  // namespace skewless::report
