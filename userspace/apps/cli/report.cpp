#include <limits>

#include "apps/cli/filters.h"
#include "apps/cli/function_option.h"
#include "apps/cli/messages.h"
#include "core/base/user.h"
#include "read/report/report_json.h"
#include "read/report/report_text.h"

namespace skewless::cli::report_command {
namespace {

void describe(po::options_description& options) {
  auto add = options.add_options();
  add("json", "print everything as JSON");
  add("tree", "show the call tree");
  add("callers", po::value<std::string>()->value_name("FUNCTION"),
      "show who calls this function; a unique part of its name will do");
  add("callees", po::value<std::string>()->value_name("FUNCTION"), "show what it calls");
  add("depth", po::value<int>()->value_name("N"), "levels of callers or callees (3)");
  add("waits", "show where threads waited, and who woke them");
  add("critical-path", "show the chain of work that decided the wall time");
  add("by", po::value<std::vector<std::string>>()->value_name("WHAT"),
      "show totals by process, thread, library or line, or the heap by stack; may be repeated");
  add("top", po::value<int>()->value_name("N"), "rows in each table (15); 0 for all");
  add("min-percent", po::value<double>()->value_name("PERCENT"),
      "leave smaller calls out of the tree, and of deeper callers and callees (1)");
  describe_filters(options);
}

report::ReportViews views_from(const Arguments& arguments) {
  const int top = arguments.get<int>("top", 15);
  if (top < 0) fail_usage("--top takes a number of rows, or 0 for all.");
  const int depth = arguments.get<int>("depth", 3);
  if (depth < 1 || static_cast<std::size_t>(depth) > analysis::kDeepestNeighbours)
    fail_usage("--depth takes 1 to {} levels.", analysis::kDeepestNeighbours);
  if (arguments.has("depth") && !arguments.has("callers") && !arguments.has("callees"))
    fail_usage("--depth goes with --callers or --callees. To shorten --tree, raise --min-percent.");
  report::ReportViews views{.top = top == 0 ? std::numeric_limits<std::size_t>::max() : static_cast<std::size_t>(top),
                            .tree = arguments.has("tree"),
                            .waits = arguments.has("waits"),
                            .critical_path = arguments.has("critical-path"),
                            .min_percent = arguments.get<double>("min-percent", 1),
                            .depth = static_cast<std::size_t>(depth)};
  if (!(views.min_percent >= 0 && views.min_percent <= 100)) fail_usage("--min-percent takes 0 to 100.");
  for (const std::string& what : arguments.get<std::vector<std::string>>("by")) {
    choose("by", what, {"process", "thread", "library", "line", "stack"});
    views.by.insert(what);
  }
  return views;
}

int run(const Arguments& arguments) {
  const std::string path = recording_path(arguments, "report");
  report::ReportViews views = views_from(arguments);
  ReadOptions options = load_options(arguments);
  options.timeline = false;
  options.critical_path = views.critical_path;
  if (views.critical_path && (!options.filters.focus.empty() || options.filters.states != profile::States::all))
    fail_usage(
        "--critical-path covers all of the wall time, so it does not go with --focus or --state. Choose its end with "
        "--pid or --thread, and its time with --from and --to.");
  const Fd file = profile::open_recording(path);
  drop_privileges();
  const profile::Profile profile = load_profile(file, path, options);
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
    .usage = "[RECORDING] [--json] [OPTION...]",
    .examples = "  skewless report profile.skl\n"
                "  skewless report profile.skl --tree --thread '^worker'\n"
                "  skewless report profile.skl --callers malloc --depth 5\n"
                "  skewless report profile.skl --merge --by process --by line\n"
                "  skewless report profile.skl --waits --critical-path\n"
                "  skewless report heap.skl --from 60 --to 120 --by stack\n",
    .describe = describe,
    .run = run,
});

}  // namespace
}  // namespace skewless::cli::report_command
