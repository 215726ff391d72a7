#include <algorithm>

#include "apps/cli/option_values.h"
#include "apps/cli/shared_options.h"
#include "apps/overhead/comparison.h"
#include "core/base/user.h"

namespace skewless::cli::compare_command {
namespace {

void describe(po::options_description& options) {
  auto add = options.add_options();
  add("json", "print JSON");
  add("fail-above", values::one<values::change>("PERCENT"),
      "exit 1 if an overhead rose by more than this many percentage points, beyond noise. This judges the profiler; to "
      "fail when your program got slower, use 'skewless gate' or 'skewless diff --fail-above'");
}

overhead::Saved load(const Fd& file, const std::string& path) {
  overhead::Saved saved = overhead::load_saved(file, path);
  for (const std::string& warning : saved.warnings) say("warning: " + warning);
  return saved;
}

int run(const Arguments& arguments) {
  std::vector<std::string> paths = arguments.operands;
  paths.insert(paths.end(), arguments.command.begin(), arguments.command.end());
  if (paths.size() < 2) fail_usage("give two or more results or recordings, the earliest first.");
  const auto limit = values::given<values::change>(arguments, "fail-above");

  std::vector<Fd> files(paths.size());
  std::ranges::transform(paths, files.begin(), overhead::open_saved);
  drop_privileges();

  const overhead::Saved before = load(files.front(), paths.front());
  std::vector<overhead::Comparison> comparisons;
  std::vector<std::string> breaches;
  std::string text;
  for (std::size_t index = 1; index < paths.size(); ++index) {
    const auto& comparison = comparisons.emplace_back(overhead::compare(before, load(files[index], paths[index])));
    text += (text.empty() ? "" : "\n") + overhead::as_text(comparison);
    if (limit) std::ranges::move(overhead::breaches(comparison, *limit), std::back_inserter(breaches));
  }
  print(arguments.has("json") ? overhead::as_json(comparisons) : text);
  return status_after(breaches);
}

const Registration registration({
    .name = "compare",
    .summary = "show how the cost of profiling changed between results or recordings",
    .usage = "BEFORE AFTER [MORE...] [--json] [--fail-above PERCENT]",
    .examples = "  skewless compare before.json after.json --fail-above 0.5\n"
                "  skewless compare monday.skl tuesday.skl wednesday.skl\n",
    .describe = describe,
    .run = run,
});

}  // namespace
}  // namespace skewless::cli::compare_command
