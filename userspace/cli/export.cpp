#include "base/user.h"
#include "cli/filters.h"
#include "cli/messages.h"
#include "cli/summary.h"

namespace skewless::cli::export_command {
namespace {

void describe(po::options_description& options) {
  auto add = options.add_options();
  add("output,o", po::value<std::vector<std::string>>()->value_name("FILE"),
      "a file to write; may be repeated. Its extension picks the format: .json or .json.gz (Firefox Profiler), .html "
      "(flame graph), .folded, .pb.gz (pprof), .skl (a copy with any new names)");
  add("compensate", "take the estimated cost of sampling out of each thread's CPU time");
  describe_filters(options);
}

int run(const Arguments& arguments) {
  auto paths = arguments.get<std::vector<std::string>>("output");
  if (arguments.operands.empty() || paths.empty() || !arguments.command.empty())
    fail_usage("export takes a recording and -o FILE. See 'skewless export --help'.");
  if (arguments.operands.size() > 1)
    fail_usage("export takes one recording, and -o before each file to write; '{}' has none.", arguments.operands[1]);

  profile::LoadOptions options = load_options(arguments);
  options.resymbolize = std::max(options.resymbolize, profile::Resymbolize::unnamed);
  options.timeline = false;
  for (const std::string& path : paths) {
    const exporting::Format format = exporting::format_of(path);
    options.timeline |= exporting::needs_timeline(format);
    if (format == exporting::Format::recording && (options.filters.drops_samples() || arguments.has("merge")))
      fail_usage("{} would be a whole recording, which cannot be narrowed. Narrow when you read it instead.", path);
    if (std::ranges::count(paths, path) > 1) fail_usage("-o {} is given twice.", path);
  }
  const Fd file = profile::open_recording(arguments.operands[0]);
  drop_privileges();
  std::vector<OutputFile> outputs(paths.begin(), paths.end());

  const profile::Profile profile = load_profile(file, arguments.operands[0], options);
  for (OutputFile& output : outputs) write_and_publish(profile, output, {.compensate = arguments.has("compensate")});
  return 0;
}

const Registration registration({
    .name = "export",
    .summary = "write a recording in other formats",
    .usage = "RECORDING -o FILE [-o FILE]... [OPTION...]",
    .examples = "  skewless export profile.skl -o profile.json.gz -o flame.html\n"
                "  skewless export profile.skl --merge --from 1 --to 2.5 -o part.folded\n"
                "  skewless export profile.skl --symbols debug-files -o named.skl\n",
    .describe = describe,
    .run = run,
});

}  // namespace
}  // namespace skewless::cli::export_command
