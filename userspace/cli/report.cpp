#include <limits>

#include "base/user.h"
#include "cli/filters.h"
#include "cli/table.h"
#include "export/report_json.h"
#include "export/report_text.h"

namespace skewless::cli::report_command {
namespace {

void describe(po::options_description& options) {
  auto add = options.add_options();
  add("json", "print everything as JSON");
  add("tree", "show the call tree");
  add("callers", po::value<std::string>()->value_name("FUNCTION"), "show who calls this function");
  add("by", po::value<std::vector<std::string>>()->value_name("WHAT"),
      "show totals by process, thread, library or line; may be repeated");
  add("top", po::value<int>()->value_name("N"), "rows in each table (15); 0 for all");
  add("min-percent", po::value<double>()->value_name("PERCENT"), "leave smaller calls out of the tree (1)");
  describe_filters(options);
}

exporting::ReportViews views_from(const Arguments& arguments) {
  const int top = arguments.get<int>("top", 15);
  if (top < 0) fail_usage("--top takes a number of rows, or 0 for all.");
  exporting::ReportViews views{
      .top = top == 0 ? std::numeric_limits<std::size_t>::max() : static_cast<std::size_t>(top),
      .tree = arguments.has("tree"),
      .tree_min_percent = arguments.get<double>("min-percent", 1),
      .callers_of = arguments.get<std::string>("callers")};
  if (!(views.tree_min_percent >= 0 && views.tree_min_percent <= 100)) fail_usage("--min-percent takes 0 to 100.");
  for (const std::string& what : arguments.get<std::vector<std::string>>("by")) {
    if (what != "process" && what != "thread" && what != "library" && what != "line")
      fail_usage("--by takes process, thread, library or line, not '{}'.", what);
    views.by.insert(what);
  }
  return views;
}

int run(const Arguments& arguments) {
  const std::string path = recording_path(arguments, "report");
  const exporting::ReportViews views = views_from(arguments);
  ReadOptions options = load_options(arguments);
  options.timeline = false;
  const Fd file = profile::open_recording(path);
  drop_privileges();
  const profile::Profile profile = load_profile(file, path, options);
  if (arguments.has("json"))
    exporting::write_report_json(profile, {.tree = views.tree, .callers_of = views.callers_of}, print);
  else
    exporting::write_report_text(profile, views, stdout_writer());
  return 0;
}

const Registration registration({
    .name = "report",
    .summary = "print a recording's account and where its time went",
    .usage = "[RECORDING] [--json] [OPTION...]",
    .examples = "  skewless report profile.skl\n"
                "  skewless report profile.skl --tree --thread '^worker'\n"
                "  skewless report profile.skl --callers malloc\n"
                "  skewless report profile.skl --merge --by process --by line\n",
    .describe = describe,
    .run = run,
});

}  // namespace
}  // namespace skewless::cli::report_command
