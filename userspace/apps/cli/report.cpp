#include <limits>

#include "apps/cli/inputs.h"
#include "apps/cli/messages.h"
#include "apps/cli/option_values.h"
#include "apps/cli/shared_options.h"
#include "core/base/text.h"
#include "core/base/user.h"
#include "read/report/report_json.h"
#include "read/report/report_text.h"

namespace skewless::cli::report_command {
namespace {

std::uint64_t depth(const std::string& text) { return values::count_within(text, 1, analysis::kDeepestNeighbours); }

struct Grouping {
  std::string what;
  std::string argument;  // after a colon
};

Grouping grouping(const std::string& text) {
  const std::vector<std::string_view> words{"process", "thread",    "library", "line", "stack",
                                            "time",    "container", "unit",    "host", "label"};
  const std::size_t colon = std::min(text.find(':'), text.size());
  Grouping by{std::string(words[values::choice(text.substr(0, colon), words)]),
              text.substr(std::min(colon + 1, text.size()))};
  if (by.what == "label" && by.argument.empty()) fail_usage("a label needs its key, as in label:env.");
  if (by.what == "time" && !by.argument.empty()) values::duration(by.argument);
  if (by.what != "time" && by.what != "label" && colon < text.size()) fail_usage("{} takes nothing after it.", by.what);
  return by;
}

void describe(po::options_description& options) {
  using namespace values;
  auto add = options.add_options();
  add("json", "print everything as JSON");
  add("tree", "show the call tree");
  add("callers", text("FUNCTION"), "show who calls this function; a unique part of its name will do");
  add("callees", text("FUNCTION"), "show what it calls");
  add("depth", one<depth>("N"), "levels of callers or callees (3)");
  add("waits", "show where threads waited, and who woke them");
  add("critical-path", "show the chain of work that decided the wall time");
  add("by", many<list_of<grouping>>("WHAT"),
      "show totals by process, thread, library, line, container, unit, host, label:KEY, time or time:LENGTH, or the "
      "heap by stack; may be repeated");
  add("top", one<count_or_zero>("N"), "rows in each table (15); 0 for all");
  add("min-percent", one<share>("PERCENT"),
      "leave smaller calls out of the tree, and of deeper callers and callees (1)");
  describe_filters(options);
}

report::ReportViews views_from(const Arguments& arguments) {
  using namespace values;
  const std::uint64_t top = given<count_or_zero>(arguments, "top").value_or(15);
  if (arguments.has("depth") && !arguments.has("callers") && !arguments.has("callees"))
    fail_usage("--depth goes with --callers or --callees. To shorten --tree, raise --min-percent.");
  report::ReportViews views{.top = top == 0 ? std::numeric_limits<std::size_t>::max() : top,
                            .is_top_chosen = arguments.has("top"),
                            .tree = arguments.has("tree"),
                            .waits = arguments.has("waits"),
                            .critical_path = arguments.has("critical-path"),
                            .slowest = arguments.has("slowest"),
                            .min_percent = given<share>(arguments, "min-percent").value_or(1),
                            .depth = given<depth>(arguments, "depth").value_or(3)};
  for (const Grouping& by : all_listed<list_of<grouping>>(arguments, "by")) {
    views.by.insert(by.what);
    if (by.what == "label") views.label_keys.push_back(printable(by.argument));
    if (by.what == "time" && !by.argument.empty()) views.stretch = duration(by.argument);
  }
  return views;
}

profile::Detail detail_for(const report::ReportViews& views, const Arguments& arguments) {
  if (arguments.has("callers") || arguments.has("callees")) return profile::Detail::stacks;
  if (!views.tree) return profile::Detail::innermost;
  return views.by.empty() && !arguments.has("json") ? profile::Detail::graph : profile::Detail::stacks;
}

int run(const Arguments& arguments) {
  const std::vector<std::string> paths = recording_paths(arguments, "report");
  report::ReportViews views = views_from(arguments);
  ReadOptions options = load_options(arguments);
  options.timeline = false;
  options.command_lines = true;
  options.critical_path = views.critical_path;
  if (views.critical_path && (!options.filters.focus.empty() || !options.filters.marker.empty() ||
                              options.filters.states != profile::States::all))
    fail_usage(
        "--critical-path covers all of the wall time, so it does not go with --focus or --state, nor with a marker. "
        "Choose its end with --pid or --thread, and its time with --from and --to.");
  Inputs inputs(paths);
  drop_privileges();
  if (views.critical_path && inputs.count(options) > 1)
    fail_usage("--critical-path follows one recording, and there are {}. Name one, or choose it with --from and --to.",
               inputs.count(options));
  options.detail = detail_for(views, arguments);
  if (views.by.contains("time")) {
    constexpr Nanos kRows = 30;
    options.stretching = profile::round_stretching(inputs.span(options), kRows, views.stretch);
  }
  const profile::Profile profile = inputs.load(options);
  if (views.by.contains("stack") && !profile.heap.recorded)
    fail_usage("--by stack is for a recording made with --heap. For this one, use --tree.");
  const auto function = [&](const char* option) -> std::optional<analysis::Candidate> {
    const auto wanted = arguments.get<std::string>(option);
    if (wanted.empty()) return std::nullopt;
    return choose_function(profile, wanted).value_or(analysis::Candidate{wanted});
  };
  views.callers_of = function("callers");
  views.callees_of = function("callees");
  if (arguments.has("json"))
    report::write_report_json(profile, views, print);
  else
    report::write_report_text(profile, views, stdout_writer());
  return 0;
}

const Registration registration({
    .name = "report",
    .summary = "print a recording's account and where its time went",
    .usage = "[RECORDING|FOLDER]... [--json] [OPTION...]",
    .examples = "  skewless report profile.skl\n"
                "  skewless report profile.skl --tree --thread '^worker'\n"
                "  skewless report profile.skl --callers malloc --depth 5\n"
                "  skewless report profile.skl --merge --by process --by line\n"
                "  skewless report profile.skl --waits --critical-path\n"
                "  skewless report /var/lib/skewless --from 09:50 --to 09:55 --by container\n"
                "  skewless report /var/lib/skewless --from -6h --by time\n"
                "  skewless report profile.skl --slowest 1%\n"
                "  skewless report heap.skl --from 60 --to 120 --by stack\n",
    .describe = describe,
    .run = run,
});

}  // namespace
}  // namespace skewless::cli::report_command
