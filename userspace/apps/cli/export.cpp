#include <unistd.h>

#include <algorithm>
#include <map>
#include <span>

#include "apps/cli/inputs.h"
#include "apps/cli/messages.h"
#include "apps/cli/option_values.h"
#include "core/base/user.h"
#include "read/formats/formats.h"

namespace skewless::cli::export_command {
namespace {

void describe(po::options_description& options) {
  auto add = options.add_options();
  add("output,o", values::many<values::path>("FILE"),
      ("a file to write; may be repeated. Its extension picks the format: " + formats::format_extensions() +
       ". '-' is standard output, and needs --format")
          .c_str());
  add("format", values::text("NAME"), ("the format of -o -: " + formats::format_names()).c_str());
  add("binary", values::one<values::path>("PATH"),
      "the program that a .prof, .afdo or .pgo is for (default: the one with the most samples)");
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

struct Output {
  formats::Format format;
  std::optional<OutputFile> file;  // or else standard output

  Sink sink() {
    return [this](std::string_view bytes) { file ? file->write(bytes) : print(bytes); };
  }
  void write(const profile::Profile& profile, const formats::Options& options) {
    if (file) show_status("writing " + file->path());
    if (const std::string warning = formats::write(profile, format, sink(), options); !warning.empty()) say(warning);
    publish();
  }
  void publish() {
    if (file) file->publish();
    show_status("");
  }
};

// What a format takes of several recordings.
enum class Need : std::uint8_t { sum, graph, each };

Need need_of(formats::Format format) {
  if (formats::streams(format)) return Need::each;
  return format == formats::Format::flame_graph || format == formats::Format::flame_svg ? Need::graph : Need::sum;
}

void write_each(Inputs& inputs, const ReadOptions& options, formats::Options writing,
                std::span<Output* const> outputs) {
  for (const profile::Listing* listing : inputs.listings(options))
    for (const recording::Label& label : listing->origin.labels) writing.label_keys.insert(label.key);
  std::vector<std::unique_ptr<formats::Stream>> streams;
  for (Output* output : outputs) streams.push_back(formats::open_stream(output->format, output->sink(), writing));
  inputs.for_each(options, [&](const profile::Profile& profile) {
    for (const auto& stream : streams) stream->add(profile);
  });
  for (const auto& stream : streams) stream->finish();
  for (Output* output : outputs) output->publish();
}

int run(const Arguments& arguments) {
  auto paths = values::all_given<values::path>(arguments, "output");
  if (paths.empty() && arguments.has("format")) paths = {kStdout};
  if (paths.empty()) fail_usage("export takes a recording and -o FILE. See 'skewless export --help'.");
  const std::vector<std::string> recordings = recording_paths(arguments, "export");
  for (const std::string& operand : std::span(recordings).subspan(1))
    if (access(operand.c_str(), F_OK) != 0)
      fail_usage("there is no recording '{}'. To write that file, put -o before it.", operand);

  ReadOptions options = load_options(arguments);
  options.resymbolize = std::max(options.resymbolize, symbols::Resymbolize::unnamed);
  options.redact = arguments.has("redact");
  if (options.redact && options.command_lines)
    fail_usage("--redact removes arguments, so it does not go with --command-lines.");
  const bool filtered =
      options.drops_samples() || arguments.has("merge") || arguments.has("frames") || arguments.has("heap");
  std::size_t for_compilers = 0;
  for (const std::string& path : paths) {
    const formats::Format format = format_of(path, arguments);
    if (format == formats::Format::recording && filtered)
      fail_usage("{} would be a whole recording, which cannot be filtered. Filter when you read it instead.", path);
    if (std::ranges::count(paths, path) > 1) fail_usage("-o {} is given twice.", path);
    if (formats::is_for_compiler(format)) ++for_compilers;
  }
  if (for_compilers == 0 && arguments.has("binary"))
    fail_usage("--binary goes with -o FILE.prof, FILE.afdo or FILE.pgo.");
  if (for_compilers != 0 && for_compilers != paths.size())
    fail_usage("a compiler's profile has only native frames, so write the other formats with an export of their own.");
  if (for_compilers != 0) options.filters.frames = profile::Frames::native;
  if (arguments.has("format") && std::ranges::count(paths, kStdout) == 0)
    fail_usage("--format goes with -o -. A file's extension picks its format.");
  Inputs inputs(recordings);
  drop_privileges();
  std::vector<Output> outputs;
  outputs.reserve(paths.size());
  for (const std::string& path : paths)
    outputs.push_back({format_of(path, arguments), path == kStdout ? std::nullopt : std::optional(OutputFile(path))});

  const std::size_t count = inputs.count(options);
  std::map<Need, std::vector<Output*>> passes;
  for (Output& output : outputs) {
    if (output.format == formats::Format::recording && count != 1)
      fail_usage("a .skl holds one recording, and there are {}. Name one, or copy the folder.", count);
    passes[count == 1 ? Need::sum : need_of(output.format)].push_back(&output);
  }
  const formats::Options writing{.compensate = arguments.has("compensate"),
                                 .binary = values::given<values::path>(arguments, "binary").value_or(""),
                                 .symbolize = options.symbolize};
  for (const auto& [need, group] : passes) {
    options.timeline = std::ranges::any_of(group, formats::needs_timeline, &Output::format);
    options.detail = need == Need::graph ? profile::Detail::graph : profile::Detail::stacks;
    if (need == Need::each) {
      write_each(inputs, options, writing, group);
      continue;
    }
    const profile::Profile profile = inputs.load(options);
    for (Output* output : group) output->write(profile, writing);
  }
  return 0;
}

const Registration registration({
    .name = "export",
    .summary = "write a recording in other formats",
    .usage = "[RECORDING|FOLDER]... -o FILE [-o FILE]... [OPTION...]",
    .examples = "  skewless export profile.skl -o profile.json.gz -o flame.html\n"
                "  skewless export profile.skl --merge --from 1 --to 2.5 -o part.folded\n"
                "  skewless export /var/lib/skewless --from -24h -o day.html\n"
                "  skewless export /var/lib/skewless --container shop -o samples.jsonl.gz\n"
                "  skewless export profile.skl --symbols debug-files -o named.skl\n"
                "  skewless export profile.skl --redact -o for-the-bug-report.skl\n"
                "  skewless export profile.skl -o app.prof --binary build/app\n"
                "  skewless export profile.skl -o - --format folded | grep malloc\n",
    .describe = describe,
    .run = run,
});

}  // namespace
}  // namespace skewless::cli::export_command
