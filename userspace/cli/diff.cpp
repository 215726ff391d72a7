#include "analysis/diff.h"

#include "base/text.h"
#include "base/user.h"
#include "cli/filters.h"
#include "cli/messages.h"
#include "cli/overhead_limit.h"
#include "cli/table.h"
#include "export/flame_graph.h"
#include "export/formats.h"
#include "export/json_writer.h"

namespace skewless::cli::diff_command {
namespace {

void describe(po::options_description& options) {
  auto add = options.add_options();
  add("json", "print the changes as JSON");
  add("output,o", po::value<std::string>()->value_name("FILE.html"), "also draw a differential flame graph");
  add("by", po::value<std::string>()->value_name("TIME"),
      "compare self time (the default), or total time, which includes what a function calls");
  add("fail-above", po::value<std::string>()->value_name("PERCENT"),
      "exit 1 if the whole, or a function that has 1% of it, is slower by more than this, beyond sampling noise. For "
      "the overhead of profiling itself, see 'skewless compare'");
  add("min-percent", po::value<double>()->value_name("PERCENT"),
      "leave out changes smaller than this part of the function's time (5)");
  describe_filters(options);
}

double seconds_of(const profile::Profile& profile) {
  return static_cast<double>(profile.total_periods()) * to_seconds(profile.period());
}

std::string change_text(double before, double after) {
  return before == 0 ? "new" : fmt::format("{:+.1f}%", 100 * (after - before) / before);
}

std::vector<std::string> warnings_if_unlike(const profile::Account& before, const profile::Account& after,
                                            profile::States states) {
  std::vector<std::string> warnings;
  if (before.capture.off_cpu != after.capture.off_cpu && states != profile::States::running)
    warnings.emplace_back("only one of the recordings has waiting time. Compare them with --state running.");
  if (before.capture.cpu_model != after.capture.cpu_model)
    warnings.emplace_back("the recordings come from different CPU models.");
  for (const profile::Account* account : {&before, &after})
    if (account->samples.lost > 0)
      warnings.push_back(fmt::format("the {} recording lost {} of {} samples, so its times are too low.",
                                     account == &before ? "first" : "second", account->samples.lost,
                                     account->samples.taken));
  return warnings;
}

analysis::By by_option(const std::string& word) {
  if (word != "self" && word != "total") fail_usage("--by takes self or total, not '{}'.", word);
  return word == "self" ? analysis::By::self : analysis::By::total;
}

// Says what the gate found, and gives the exit status.
int verdict(const analysis::Gate& gate, double limit) {
  std::vector<std::string> breaches;
  const auto add = [&](const std::string& what, const analysis::Change& change) {
    breaches.push_back(fmt::format("{} is more than {}% slower: {:.3f} s, from {:.3f} s ({}).", what, limit,
                                   change.after_seconds, change.before_seconds,
                                   change_text(change.before_seconds, change.after_seconds)));
  };
  if (gate.whole) add("the whole", *gate.whole);
  for (const analysis::Change& change : gate.functions) add(change.function.name, change);
  if (gate.passes())
    say(fmt::format(
        "nothing is more than {}% slower beyond sampling noise. These samples can show a slowdown of the whole "
        "from about {:.0f}%; to see less, record longer or raise -F.",
        limit, gate.detectable_percent));
  return status_after(breaches);
}

void print_json(const analysis::Diff& diff, const std::optional<analysis::Gate>& gate, double before, double after) {
  exporting::JsonWriter json(print);
  const auto change_fields = [&](const analysis::Change& change) {
    json.field("name", change.function.name);
    json.field("library", change.function.library);
    json.field("before", change.before_seconds);
    json.field("after", change.after_seconds);
    json.field("p_value", change.p_value);
  };
  json.object([&] {
    json.field("version", 1);
    json.field("before", before);
    json.field("after", after);
    json.field("tested", diff.tested);
    json.key("changes").objects(diff.changes, change_fields);
    if (!gate) return;
    json.key("gate").object([&] {
      json.field("passed", gate->passes());
      json.field("whole_is_slower", gate->whole.has_value());
      json.key("slower").objects(gate->functions, change_fields);
      json.field("detectable_percent", gate->detectable_percent);
    });
  });
  print("\n");
}

void print_text(const analysis::Diff& diff, const Arguments& arguments, double before, double after) {
  const exporting::TextWriter out = stdout_writer();
  out.topic("before", fmt::format("{:.3f} s in {}", before, printable(arguments.operands[0])));
  out.topic("after",
            fmt::format("{:.3f} s in {} ({})", after, printable(arguments.operands[1]), change_text(before, after)));
  out.topic("changed", fmt::format("{} of the {} functions with enough samples to test, beyond sampling noise",
                                   diff.changes.empty() ? "none" : std::to_string(diff.changes.size()), diff.tested));
  if (diff.changes.empty()) return;
  exporting::Table table({"change", "", "before", "after", "library", "function"}, 4);
  for (const analysis::Change& change : diff.changes)
    table.add({fmt::format("{:+.3f} s", change.after_seconds - change.before_seconds),
               change_text(change.before_seconds, change.after_seconds), fmt::format("{:.3f} s", change.before_seconds),
               fmt::format("{:.3f} s", change.after_seconds), change.function.library, change.function.name});
  out.table(fmt::format("Changes in {} time", arguments.get<std::string>("by", "self")), table);
}

int run(const Arguments& arguments) {
  if (arguments.operands.size() != 2 || !arguments.command.empty())
    fail_usage("diff takes two recordings. See 'skewless diff --help'.");
  const double min_percent = arguments.get<double>("min-percent", 5);
  if (!(min_percent >= 0)) fail_usage("--min-percent takes a number from 0 up.");
  const analysis::By by = by_option(arguments.get<std::string>("by", "self"));
  const std::optional<double> limit = percentage(arguments, "fail-above");
  if (limit && *limit < 0) fail_usage("--fail-above takes a percentage from 0 up.");
  ReadOptions options = load_options(arguments);
  options.timeline = false;
  const Fd before_file = profile::open_recording(arguments.operands[0]);
  const Fd after_file = profile::open_recording(arguments.operands[1]);
  drop_privileges();
  std::optional<OutputFile> page;
  if (arguments.has("output")) {
    const auto path = arguments.get<std::string>("output");
    if (exporting::format_of(path) != exporting::Format::flame_graph)
      fail_usage("diff -o draws a flame graph, so the name must end in .html. For JSON, use --json.");
    page.emplace(path);
  }

  const profile::Profile before = load_profile(before_file, arguments.operands[0], options);
  const profile::Profile after = load_profile(after_file, arguments.operands[1], options);
  const std::vector<std::string> warnings = warnings_if_unlike(before.account, after.account, options.filters.states);
  for (const std::string& warning : warnings) say("warning: " + warning);
  // A build that broke, or a filter that matches nothing, must not pass for a faster program.
  if (limit && (before.tallies.empty() || after.tallies.empty()))
    fail("cannot judge --fail-above: {} has no samples to compare.",
         arguments.operands[before.tallies.empty() ? 0 : 1]);
  if (page) {
    const exporting::Verdict found{analysis::diff(before, after, min_percent, analysis::By::self),
                                   analysis::diff(before, after, min_percent, analysis::By::total), warnings};
    exporting::write_differential_flame_graph(before, after, found,
                                              [&](std::string_view bytes) { page->write(bytes); });
    page->publish();
  }
  const analysis::Diff diff = analysis::diff(before, after, min_percent, by);
  std::optional<analysis::Gate> gate;
  if (limit) gate = analysis::gate(before, after, *limit, by);
  if (arguments.has("json"))
    print_json(diff, gate, seconds_of(before), seconds_of(after));
  else
    print_text(diff, arguments, seconds_of(before), seconds_of(after));
  return gate ? verdict(*gate, *limit) : 0;
}

const Registration registration({
    .name = "diff",
    .summary = "list the functions whose time differs between two recordings",
    .usage = "BEFORE.skl AFTER.skl [--fail-above PERCENT] [--json] [-o FILE.html] [OPTION...]",
    .examples = "  skewless diff before.skl after.skl\n"
                "  skewless diff before.skl after.skl --thread worker -o diff.html\n"
                "  skewless diff before.skl after.skl --by total --fail-above 10\n",
    .describe = describe,
    .run = run,
});

}  // namespace
}  // namespace skewless::cli::diff_command
