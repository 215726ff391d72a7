#include "read/analysis/diff.h"

#include "apps/cli/filters.h"
#include "apps/cli/messages.h"
#include "apps/cli/option_values.h"
#include "apps/cli/overhead_limit.h"
#include "core/base/json_writer.h"
#include "core/base/text.h"
#include "core/base/user.h"
#include "read/formats/formats.h"
#include "read/page/flame_graph.h"
#include "read/profile/event_text.h"

namespace skewless::cli::diff_command {
namespace {

analysis::By compared_time(const std::string& text) {
  return values::choice(text, {"self", "total"}) == 0 ? analysis::By::self : analysis::By::total;
}

void describe(po::options_description& options) {
  using namespace values;
  auto add = options.add_options();
  add("json", "print the changes as JSON");
  add("output,o", one<path>("FILE.html"), "also draw a differential flame graph");
  add("by", one<compared_time>("TIME"),
      "compare self time (the default), or total time, which includes what a function calls");
  add("fail-above", one<growth>("PERCENT"),
      "exit 1 if the whole, or a function that has 1% of it, is slower by more than this, beyond sampling noise. For "
      "the overhead of profiling itself, see 'skewless compare'");
  add("min-percent", one<growth>("PERCENT"), "leave out changes smaller than this part of the function's time (5)");
  describe_command_lines(options);
  describe_filters(options);
}

double amount_of(const profile::Profile& profile) {
  return static_cast<double>(profile.total_periods()) * profile.amount_per_period();
}

// How to speak of what is compared.
struct Wording {
  explicit Wording(const profile::Profile& profile)
      : unit(profile.unit()),
        what(unit == profile::Unit::time    ? "time"
             : unit == profile::Unit::bytes ? fmt::format("bytes {}", description_of(profile.heap.measure))
                                            : profile.periods_name()) {}

  std::string amount(double value) const {
    if (unit == profile::Unit::bytes) return profile::bytes_text(value);
    return unit == profile::Unit::time ? fmt::format("{:.3f} s", value) : fmt::format("{:.0f}", value);
  }
  std::string worse() const { return unit == profile::Unit::time ? "slower" : "higher in " + what; }

  profile::Unit unit;
  std::string what;
};

std::string change_text(double before, double after) {
  return before == 0 ? "new" : fmt::format("{:+.1f}%", 100 * (after - before) / before);
}

std::vector<std::string> warnings_if_unlike(const profile::Account& before, const profile::Account& after,
                                            profile::States states) {
  std::vector<std::string> warnings;
  const bool is_time = before.event.unit == profile::Unit::time;
  if (is_time && before.capture.off_cpu != after.capture.off_cpu && states != profile::States::running)
    warnings.emplace_back("only one of the recordings has waiting time. Compare them with --state running.");
  if (before.capture.user_only != after.capture.user_only)
    warnings.emplace_back("only one of the recordings has time in the kernel. Record both with the same privileges.");
  if (before.capture.unwind != after.capture.unwind)
    warnings.emplace_back("the recordings' stacks were walked in different ways, so only self times can be compared.");
  if (is_time && before.capture.cpu_model != after.capture.cpu_model)
    warnings.emplace_back("the recordings come from different CPU models.");
  for (const profile::Account* account : {&before, &after})
    if (account->samples.lost > 0)
      warnings.push_back(fmt::format("the {} recording lost {} of {} samples, so its {} are too low.",
                                     account == &before ? "first" : "second", account->samples.lost,
                                     account->samples.taken, is_time ? "times" : "figures"));
  return warnings;
}

// Says what the gate found, and gives the exit status.
int verdict(const analysis::Gate& gate, const analysis::Matching& matching, double limit, const Wording& wording) {
  std::vector<std::string> breaches;
  const auto add = [&](const std::string& what, const analysis::Change& change) {
    breaches.push_back(fmt::format("{} is more than {}% {}: {}, from {} ({}).", what, limit, wording.worse(),
                                   wording.amount(change.after), wording.amount(change.before),
                                   change_text(change.before, change.after)));
  };
  if (gate.whole) add("the whole", *gate.whole);
  for (const analysis::Change& change : gate.functions) add(matching.functions[change.function].shown(), change);
  const bool is_time = wording.unit == profile::Unit::time;
  if (gate.passes())
    say(
        fmt::format("nothing is more than {}% {} beyond sampling noise. These samples can show a {} of the whole from "
                    "about {:.0f}%; to see less, record longer or {}.",
                    limit, wording.worse(), is_time ? "slowdown" : "rise", gate.detectable_percent,
                    is_time                                ? "raise -F"
                    : wording.unit == profile::Unit::bytes ? "lower --heap-interval"
                                                           : "lower -c"));
  return status_after(breaches);
}

void print_json(const analysis::Diff& diff, const std::optional<analysis::Gate>& gate,
                const analysis::Matching& matching, const profile::Profile& before, const profile::Profile& after) {
  JsonWriter json(print);
  const auto change_fields = [&](const analysis::Change& change) {
    const profile::Function& function = matching.functions[change.function];
    json.field("name", function.name);
    json.field("library", function.library);
    json.field("file", matching.files[function.file]);
    json.field("line", function.first_line());
    json.field("before", change.before);
    json.field("after", change.after);
    json.field("p_value", change.p_value);
  };
  json.object([&] {
    json.field("version", 1);
    json.field("event", before.account.event.name);
    json.field("unit", before.unit() == profile::Unit::time ? "seconds" : before.periods_name());
    if (before.unit() == profile::Unit::bytes) json.field("measure", name_of(before.heap.measure));
    json.field("before", amount_of(before));
    json.field("after", amount_of(after));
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

void print_text(const analysis::Diff& diff, const analysis::Matching& matching, analysis::By by,
                const Arguments& arguments, const Wording& wording, double before, double after) {
  const report::TextWriter out = stdout_writer();
  const std::string of_what = wording.unit == profile::Unit::time ? "" : " (" + wording.what + ")";
  out.topic("before", fmt::format("{}{} in {}", wording.amount(before), of_what, printable(arguments.operands[0])));
  out.topic("after", fmt::format("{}{} in {} ({})", wording.amount(after), of_what, printable(arguments.operands[1]),
                                 change_text(before, after)));
  out.topic("changed", fmt::format("{} of the {} functions with enough samples to test, beyond sampling noise",
                                   diff.changes.empty() ? "none" : std::to_string(diff.changes.size()), diff.tested));
  if (by == analysis::By::self && analysis::is_spread_thinly(diff))
    out.topic("spread", "most of the change is in functions that each show too little of it. Try --by total");
  if (diff.changes.empty()) return;
  report::Table table({"change", "", "before", "after", "library", "function"}, 4);
  for (const analysis::Change& change : diff.changes)
    table.add({(change.after > change.before ? "+" : "") + wording.amount(change.after - change.before),
               change_text(change.before, change.after), wording.amount(change.before), wording.amount(change.after),
               matching.functions[change.function].library, matching.functions[change.function].shown()});
  out.table(fmt::format("Changes in {} {}", by == analysis::By::self ? "self" : "total", wording.what), table);
}

int run(const Arguments& arguments) {
  if (arguments.operands.size() != 2 || !arguments.command.empty())
    fail_usage("diff takes two recordings. See 'skewless diff --help'.");
  using namespace values;
  const double min_percent = given<growth>(arguments, "min-percent").value_or(5);
  const analysis::By by = given<compared_time>(arguments, "by").value_or(analysis::By::self);
  const std::optional<double> limit = given<growth>(arguments, "fail-above");
  ReadOptions options = load_options(arguments);
  options.timeline = false;
  const Fd before_file = profile::open_recording(arguments.operands[0]);
  const Fd after_file = profile::open_recording(arguments.operands[1]);
  drop_privileges();
  std::optional<OutputFile> page;
  if (const auto output = given<path>(arguments, "output")) {
    if (formats::format_of(*output) != formats::Format::flame_graph)
      fail_usage("diff -o draws a flame graph, so the name must end in .html. For JSON, use --json.");
    page.emplace(*output);
  }

  const profile::Profile before = load_profile(before_file, arguments.operands[0], options);
  // The second recording may list its events in another order.
  if (options.event.empty()) options.event = before.account.event.name;
  if (before.unit() == profile::Unit::bytes) options.heap_measure = before.heap.measure;
  const profile::Profile after = load_profile(after_file, arguments.operands[1], options);
  if (after.account.event.name != before.account.event.name)
    fail("cannot compare {} with {}. Record both in the same way.", before.account.event.name,
         after.account.event.name);
  const std::vector<std::string> warnings = warnings_if_unlike(before.account, after.account, options.filters.states);
  for (const std::string& warning : warnings) say("warning: " + warning);
  // A build that broke, or a filter that matches nothing, must not pass for a faster program.
  const auto is_empty = [](const profile::Profile& profile) {
    return profile.unit() == profile::Unit::bytes ? profile.heap.tallies.empty() : profile.tallies.empty();
  };
  if (limit && (is_empty(before) || is_empty(after)))
    fail("cannot judge --fail-above: {} has no samples to compare.", arguments.operands[is_empty(before) ? 0 : 1]);
  const analysis::Matching matching = analysis::match_functions(before, after);
  if (page) {
    const page::Verdict found{matching, analysis::diff(before, after, matching, min_percent, analysis::By::self),
                              analysis::diff(before, after, matching, min_percent, analysis::By::total), warnings};
    page::write_differential_flame_graph(before, after, found, [&](std::string_view bytes) { page->write(bytes); });
    page->publish();
  }
  const analysis::Diff diff = analysis::diff(before, after, matching, min_percent, by);
  std::optional<analysis::Gate> gate;
  if (limit) gate = analysis::gate(before, after, matching, *limit, by);
  if (arguments.has("json"))
    print_json(diff, gate, matching, before, after);
  else
    print_text(diff, matching, by, arguments, Wording(before), amount_of(before), amount_of(after));
  return gate ? verdict(*gate, matching, *limit, Wording(before)) : 0;
}

const Registration registration({
    .name = "diff",
    .summary = "list the functions whose time, events or heap differ between two recordings",
    .usage = "BEFORE.skl AFTER.skl [--fail-above PERCENT] [--json] [-o FILE.html] [OPTION...]",
    .examples = "  skewless diff before.skl after.skl\n"
                "  skewless diff before.skl after.skl --thread worker -o diff.html\n"
                "  skewless diff before.skl after.skl --by total --fail-above 10\n"
                "  skewless diff before.skl after.skl --heap live\n",
    .describe = describe,
    .run = run,
});

}  // namespace
}  // namespace skewless::cli::diff_command
