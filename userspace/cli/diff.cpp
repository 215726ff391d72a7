#include "analysis/diff.h"

#include "base/text.h"
#include "base/user.h"
#include "cli/filters.h"
#include "cli/messages.h"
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

void warn_if_unlike(const profile::Account& before, const profile::Account& after) {
  if (before.capture.off_cpu != after.capture.off_cpu) say("warning: only one of the recordings has waiting time.");
  if (before.capture.cpu_model != after.capture.cpu_model)
    say("warning: the recordings come from different CPU models.");
  for (const profile::Account* account : {&before, &after})
    if (account->samples.lost > 0)
      say(fmt::format("warning: the {} recording lost {} of {} samples, so its times are too low.",
                      account == &before ? "first" : "second", account->samples.lost, account->samples.taken));
}

void print_json(const analysis::Diff& diff, double before, double after) {
  exporting::JsonWriter json(print);
  json.object([&] {
    json.field("version", 1);
    json.field("before", before);
    json.field("after", after);
    json.field("tested", diff.tested);
    json.key("changes").objects(diff.changes, [&](const analysis::Change& change) {
      json.field("name", change.function.name);
      json.field("library", change.function.library);
      json.field("before", change.before_seconds);
      json.field("after", change.after_seconds);
      json.field("p_value", change.p_value);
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
  out.table("Changes in self time", table);
}

int run(const Arguments& arguments) {
  if (arguments.operands.size() != 2 || !arguments.command.empty())
    fail_usage("diff takes two recordings. See 'skewless diff --help'.");
  const double min_percent = arguments.get<double>("min-percent", 5);
  if (!(min_percent >= 0)) fail_usage("--min-percent takes a number from 0 up.");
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
  warn_if_unlike(before.account, after.account);
  if (page) {
    exporting::write_differential_flame_graph(before, after, [&](std::string_view bytes) { page->write(bytes); });
    page->publish();
  }
  const analysis::Diff diff = analysis::diff(before, after, min_percent);
  if (arguments.has("json"))
    print_json(diff, seconds_of(before), seconds_of(after));
  else
    print_text(diff, arguments, seconds_of(before), seconds_of(after));
  return 0;
}

const Registration registration({
    .name = "diff",
    .summary = "list the functions whose time differs between two recordings",
    .usage = "BEFORE.skl AFTER.skl [--json] [-o FILE.html] [OPTION...]",
    .examples = "  skewless diff before.skl after.skl\n"
                "  skewless diff before.skl after.skl --thread worker -o diff.html\n",
    .describe = describe,
    .run = run,
});

}  // namespace
}  // namespace skewless::cli::diff_command
