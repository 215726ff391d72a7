#include "apps/cli/diff_options.h"

#include "apps/cli/option_values.h"
#include "read/formats/formats.h"
#include "read/page/flame_graph.h"

namespace skewless::cli {

analysis::By self_or_total(const std::string& text) {
  return values::choice(text, {"self", "total"}) == 0 ? analysis::By::self : analysis::By::total;
}

void describe_diff_output(po::options_description& options) {
  auto add = options.add_options();
  add("json", "print the changes as JSON");
  add("output,o", values::one<values::path>("FILE.html"), "also draw a differential flame graph");
  add("by", values::one<self_or_total>("TIME"),
      "compare self time (the default), or total time, which includes what a function calls");
}

analysis::By compared_time(const Arguments& arguments) {
  return values::given<self_or_total>(arguments, "by").value_or(analysis::By::self);
}

std::optional<OutputFile> diff_page(const Arguments& arguments) {
  const auto output = values::given<values::path>(arguments, "output");
  if (!output) return std::nullopt;
  if (formats::format_of(*output) != formats::Format::flame_graph)
    fail_usage("-o draws a flame graph, so the name must end in .html. For JSON, use --json.");
  return OutputFile(*output);
}

void write_diff_page(const analysis::Comparison& comparison, double min_percent,
                     const std::vector<std::string>& warnings, OutputFile& page, double false_alarm_rate) {
  using analysis::Comparison;
  const page::Verdict found{comparison.matching(), comparison.diff(min_percent, analysis::By::self, false_alarm_rate),
                            comparison.diff(min_percent, analysis::By::total, false_alarm_rate), warnings};
  page::write_differential_flame_graph(comparison.mean(Comparison::before), comparison.mean(Comparison::after), found,
                                       [&](std::string_view bytes) { page.write(bytes); });
  page.publish();
}

int exit_status_of(analysis::Outcome outcome) {
  return outcome == analysis::Outcome::passed ? 0 : outcome == analysis::Outcome::slower ? 1 : 3;
}

}  // namespace skewless::cli
