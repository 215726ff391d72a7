#include <unistd.h>

#include <algorithm>

#include "apps/cli/filters.h"
#include "apps/cli/messages.h"
#include "apps/cli/option_values.h"
#include "apps/cli/summary.h"
#include "apps/record/file_outputs.h"
#include "core/base/user.h"

namespace skewless::cli::export_command {
namespace {

void describe(po::options_description& options) {
  auto add = options.add_options();
  add("output,o", values::many<values::path>("FILE"),
      ("a file to write; may be repeated. Its extension picks the format: " + formats::format_extensions() +
       ". '-' is standard output, and needs --format")
          .c_str());
  add("format", po::value<std::string>()->value_name("NAME"),
      ("the format of -o -: " + formats::format_names()).c_str());
  add("compensate", "take the estimated cost of sampling out of each thread's CPU time");
  describe_command_lines(options);
  add("redact", "leave out folders and the host's name too; the only way to take arguments out of a .skl");
  describe_filters(options);
}

constexpr const char* kStdout = "-";

formats::Format format_of(const std::string& path, const Arguments& arguments) {
  if (path != kStdout) return formats::format_of(path);
  if (!arguments.has("format")) fail_usage("-o - needs --format, one of {}.", formats::format_names());
  const formats::Format format = formats::format_named(arguments.get<std::string>("format"));
  if (formats::is_binary(format) && isatty(STDOUT_FILENO) != 0)
    fail_usage("this format would garble the terminal. Send it to a file or a pipe.");
  return format;
}

int run(const Arguments& arguments) {
  auto paths = values::all_given<values::path>(arguments, "output");
  if (paths.empty() && arguments.has("format")) paths = {kStdout};
  if (paths.empty()) fail_usage("export takes a recording and -o FILE. See 'skewless export --help'.");
  if (arguments.operands.size() > 1)
    fail_usage("export takes one recording, and -o before each file to write; '{}' has none.", arguments.operands[1]);
  const std::string recording = recording_path(arguments, "export");

  ReadOptions options = load_options(arguments);
  options.resymbolize = std::max(options.resymbolize, symbols::Resymbolize::unnamed);
  options.timeline = false;
  options.redact = arguments.has("redact");
  if (options.redact && options.command_lines)
    fail_usage("--redact removes arguments, so it does not go with --command-lines.");
  const bool filtered =
      options.filters.drops_samples() || arguments.has("merge") || arguments.has("frames") || arguments.has("heap");
  for (const std::string& path : paths) {
    const formats::Format format = format_of(path, arguments);
    options.timeline |= formats::needs_timeline(format);
    if (format == formats::Format::recording && filtered)
      fail_usage("{} would be a whole recording, which cannot be filtered. Filter when you read it instead.", path);
    if (std::ranges::count(paths, path) > 1) fail_usage("-o {} is given twice.", path);
  }
  const bool to_stdout = std::erase(paths, kStdout) > 0;
  if (arguments.has("format") && !to_stdout)
    fail_usage("--format goes with -o -. A file's extension picks its format.");
  const Fd file = profile::open_recording(recording);
  drop_privileges();
  std::vector<OutputFile> outputs(paths.begin(), paths.end());

  const profile::Profile profile = load_profile(file, recording, options);
  const formats::Options writing{.compensate = arguments.has("compensate")};
  TerminalObserver terminal;
  for (OutputFile& output : outputs) session::export_file(profile, output, writing, terminal);
  if (!to_stdout) return 0;
  if (const std::string warning = formats::write(profile, format_of(kStdout, arguments), print, writing);
      !warning.empty())
    say(warning);
  return 0;
}

const Registration registration({
    .name = "export",
    .summary = "write a recording in other formats",
    .usage = "[RECORDING] -o FILE [-o FILE]... [OPTION...]",
    .examples = "  skewless export profile.skl -o profile.json.gz -o flame.html\n"
                "  skewless export profile.skl --merge --from 1 --to 2.5 -o part.folded\n"
                "  skewless export profile.skl --symbols debug-files -o named.skl\n"
                "  skewless export profile.skl --redact -o for-the-bug-report.skl\n"
                "  skewless export profile.skl -o - --format folded | grep malloc\n",
    .describe = describe,
    .run = run,
});

}  // namespace
}  // namespace skewless::cli::export_command
