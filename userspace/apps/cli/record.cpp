#include <fcntl.h>

#include <set>

#include "apps/cli/capture_options.h"
#include "apps/cli/option_values.h"
#include "apps/cli/options_file.h"
#include "apps/cli/summary.h"
#include "apps/cli/view.h"
#include "apps/record/session.h"
#include "apps/share/pyroscope.h"
#include "core/base/files.h"

namespace skewless::cli::record_entry {
namespace {

constexpr std::string_view kStandardOutput = "-";

struct RecordOptions {
  session::Request request;
  std::optional<formats::Format> stdout_format;
  bool verbose = false;
  bool open = false;
  std::string profiler_url;
};

std::uint64_t memory_size(const std::string& text) { return values::size_within(text, 64 * kKiB, 64 * kGiB); }

std::string output_path(const std::string& text) {
  // format_of() refuses an unknown extension.
  if (text != kStandardOutput && formats::is_for_compiler(formats::format_of(text)))
    fail_usage("a compiler's profile is made from a recording: skewless export profile.skl -o {}", text);
  return values::path(text);
}

std::string push_url(const std::string& text) {
  share::check_push_url(text);
  return text;
}

session::PushFormat push_format(const std::string& text) {
  using enum session::PushFormat;
  return std::array{pyroscope, otlp}[values::choice(text, {"pyroscope", "otlp"})];
}

void read_outputs(const Arguments& arguments, RecordOptions& options) {
  std::vector<std::string>& paths = options.request.outputs = values::all_given<output_path>(arguments, "output");
  if (paths.empty()) paths = {"profile.skl", "profile.json.gz"};
  if (std::set(paths.begin(), paths.end()).size() != paths.size())
    fail_usage("an output is named twice. Give each -o a name of its own.");
  const bool to_stdout = std::erase(paths, kStandardOutput) != 0;
  options.stdout_format = values::given<formats::format_named>(arguments, "format");
  check_needs(arguments, "record", "format", to_stdout, "-o -, since a file's extension gives its format");
  if (!to_stdout) return;
  if (!options.stdout_format) fail_usage("-o - needs --format, one of {}.", formats::format_names());
  if (formats::is_for_compiler(*options.stdout_format))
    fail_usage("a compiler's profile is made from a recording, by 'skewless export'.");
  if (options.request.every || options.request.paused)
    fail_usage("-o - takes one profile, and --every and --paused write many. Name a file.");
}

void check_combination(const Arguments& arguments, const session::Request& request) {
  const auto needs = [&](const char* option, bool met, const char* what) {
    check_needs(arguments, "record", option, met, what);
  };
  needs("command-lines", request.sampling.command_lines, "--no-command-lines left out");
  needs("memory", request.last.has_value(), "--last");
  needs("keep", request.numbers_profiles(), "numbered profiles, from --every, --last or --paused");
  needs("every", !request.last, "every sample, and --last keeps only the newest");
  for (const char* option : {"push-format", "push-header"}) needs(option, !request.push_url.empty(), "--push");
  needs("open", !request.every, "one profile, and --every writes many");
}

void describe(po::options_description& options) {
  using namespace values;
  describe_target_options(options);
  const std::string outputs = fmt::format(
      "write this file: {}; or - for stdout (default: profile.skl and profile.json.gz)", formats::format_extensions());
  // clang-format off
  options.add_options()
    ("output,o", many<output_path>("FILE"), outputs.c_str())
    ("format", one<formats::format_named>("NAME"), ("for -o -: " + formats::format_names()).c_str())
    ("command-lines", "keep the arguments of processes in exports too, and not only in the recording")
    ("off-cpu", "also show where threads wait")
    ("requests", "also time each request that a server answers, for report --slowest; implies --off-cpu");
  describe_event_options(options);
  describe_sampling_options(options, "samples a second on each CPU (default: 997, or every tick)");
  options.add_options()
    ("last", one<duration>("TIME"), "keep only the newest samples, in memory; SIGUSR2 writes them")
    ("memory", one<memory_size>("SIZE"), "the memory for --last (default: 16M)")
    ("paused", "sample only from SIGUSR1 to SIGUSR2, which writes a numbered profile")
    ("pid-file", one<path>("FILE"), "write our pid here once signals are safe to send")
    ("options", one<path>("FILE"), "read 'name = value' lines, and again at each SIGUSR1")
    ("every", one<duration>("TIME"), "write a numbered profile for each interval")
    ("keep", one<count>("N"), "keep only the newest N numbered profiles")
    ("label", many<labels>("KEY=VALUE,..."), "tag the profiles")
    ("push", one<push_url>("URL"), "send each profile to a server")
    ("push-format", one<push_format>("pyroscope|otlp"), "the server's protocol: Grafana Pyroscope's (default), or OpenTelemetry's over HTTP")
    ("push-header", many<share::parse_header>("KEY=VALUE"), "send this header too, for a tenant or a token; it is never shown or stored")
    ("open", "open the profile in the Firefox Profiler")
    ("profiler-url", text("URL"), "for --open: a self-hosted Firefox Profiler")
    ("verbose,v", "end with the whole account of samples, losses and overhead");
  // clang-format on
}

// Reads the options file, if one is named, each time that it is called.
RecordOptions read_record_options(const Arguments& command_line) {
  using namespace values;
  Arguments arguments = command_line;
  if (arguments.has("options")) {
    po::options_description known;
    describe(known);
    arguments.options = with_options_file(command_line.options, known, *given<path>(arguments, "options"));
  }
  RecordOptions options{.request = read_capture_options(arguments, "record"),
                        .verbose = arguments.has("verbose"),
                        .open = arguments.has("open"),
                        .profiler_url = arguments.get<std::string>("profiler-url")};
  session::Request& request = options.request;
  request.sampling.requests = arguments.has("requests");
  request.sampling.off_cpu = arguments.has("off-cpu") || request.sampling.requests;
  read_event_options(arguments, !request.targets_command(), request.sampling);
  request.paused = arguments.has("paused");
  request.pid_file = given<path>(arguments, "pid-file").value_or("");
  request.labels = all_listed<labels>(arguments, "label");
  request.exports_command_lines = arguments.has("command-lines");
  request.last = given<duration>(arguments, "last");
  request.memory_bytes = given<memory_size>(arguments, "memory").value_or(16 * kMiB);
  request.every = given<duration>(arguments, "every");
  request.keep = given<count>(arguments, "keep");
  request.push_url = given<push_url>(arguments, "push").value_or("");
  request.push_format = given<push_format>(arguments, "push-format").value_or(session::PushFormat::pyroscope);
  request.push_headers = all_given<share::parse_header>(arguments, "push-header");
  read_outputs(arguments, options);
  check_combination(arguments, request);
  if (!request.push_url.empty() && request.push_format == session::PushFormat::pyroscope)
    share::check_push_labels(request.labels);
  if (!options.profiler_url.empty()) check_profiler_url(options.profiler_url);
  return options;
}

// Keeps stdout for the profile alone: whatever else is written there, as by the command, goes to stderr.
session::Stream take_stdout(formats::Format format) {
  if (formats::is_binary(format) && isatty(STDOUT_FILENO) != 0)
    fail_usage("that format would garble the terminal. Redirect stdout, or give -o a file.");
  const auto out = std::make_shared<Fd>(check(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3), "write to standard output"));
  dup2(STDERR_FILENO, STDOUT_FILENO);
  return {format, [out](std::string_view bytes) {
            if (!write_all(out->get(), bytes)) fail_to("write to standard output", errno);
          }};
}

TerminalObserver::Ending ending_for(const RecordOptions& options) {
  using enum TerminalObserver::Ending;
  if (options.verbose) return account;
  return options.request.every ? one_line : answer;
}

int run(const Arguments& arguments) {
  RecordOptions options = read_record_options(arguments);
  options.request.current_sampling = [&] { return read_record_options(arguments).request.sampling; };
  if (options.stdout_format) options.request.stream = take_stdout(*options.stdout_format);
  TerminalObserver terminal(ending_for(options), options.request.jit);
  const auto outputs = session::file_outputs(options.request, terminal);
  session::Session session(options.request, *outputs, terminal);
  const int status = session.run();
  if (options.open && session.recording_fd() >= 0) {
    session.allow_interruption();
    view_file(path_of_fd(session.recording_fd()), options.profiler_url, options.request.exports_command_lines);
  }
  return status;
}

const Registration registration({
    .name = "record",
    .summary = "sample a command, running processes, containers, services or the whole system",
    .usage = "[OPTION...] [ -p PID|NAME,... | --container NAME | --unit NAME | -a ] [ -- COMMAND [ARG...] ]",
    .examples = "  sudo skewless record -- make -j8\n"
                "  sudo skewless record -d 30s -p nginx -o server.skl -o server.html\n"
                "  sudo skewless record --off-cpu -- node app.js\n"
                "  sudo skewless record -e page-faults -e syscalls -- ./server\n"
                "  sudo skewless record --heap -- ./server\n"
                "  sudo skewless record --all --last 30 --pid-file skewless.pid\n",
    .describe = describe,
    .run = run,
});

}  // namespace
}  // namespace skewless::cli::record_entry
