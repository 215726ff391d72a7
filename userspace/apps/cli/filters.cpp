#include "apps/cli/filters.h"

#include <regex.h>
#include <unistd.h>

#include <cstdlib>

#include "apps/cli/messages.h"
#include "apps/cli/option_values.h"
#include "core/base/output_file.h"
#include "read/formats/redaction.h"

namespace skewless::cli {
namespace filter_options {
namespace {

std::function<bool(const std::string&)> thread_option(const std::string& pattern) {
  regex_t compiled;
  if (const int error = regcomp(&compiled, pattern.c_str(), REG_EXTENDED | REG_NOSUB); error != 0) {
    char message[128];
    regerror(error, &compiled, message, sizeof message);
    fail_usage("--thread takes a regular expression, as grep -E does, and '{}' is none: {}.", pattern, message);
  }
  const std::shared_ptr<regex_t> expression(new regex_t(compiled), [](regex_t* done) {
    regfree(done);
    delete done;
  });
  return [expression](const std::string& name) { return regexec(expression.get(), name.c_str(), 0, nullptr, 0) == 0; };
}

profile::States states(const std::string& text) {
  using enum profile::States;
  return std::array{running, waiting, all}[values::choice(text, {"running", "waiting", "all"})];
}

profile::Frames frames(const std::string& text) {
  using enum profile::Frames;
  return std::array{mixed, script, native}[values::choice(text, {"mixed", "script", "native"})];
}

profile::HeapMeasure measure(const std::string& text) {
  using enum profile::HeapMeasure;
  return values::named<allocated, peak, live>(text);
}

}  // namespace
}  // namespace filter_options

void describe_filters(po::options_description& options) {
  using namespace filter_options;
  using namespace values;
  auto add = options.add_options();
  add("from", one<time_from_start>("TIME"), "leave out what came before, counted from the start, as in 1.5 or 1m30s");
  add("to", one<time_from_start>("TIME"), "leave out what came after");
  add("pid", many<pids>("PID,..."), "keep only these processes");
  add("thread", po::value<std::string>()->value_name("REGEX"), "keep only threads whose name matches");
  add("focus", po::value<std::string>()->value_name("FUNCTION"), "keep only stacks that hold this function");
  add("state", one<states>("STATE"), "keep running or waiting time, or all (the default)");
  add("frames", one<frames>("KIND"),
      "show script or native frames, or mixed (the default): script frames in place of the interpreter's own");
  add("merge", "merge processes of one name, and their threads of one name");
  add("symbols", many<folder>("DIR"), "look for debug files here too");
  add("event", po::value<std::string>()->value_name("NAME"),
      "read this event of a recording or a perf.data (default: the first)");
  add("heap", one<measure>("MEASURE"),
      "count the heap's bytes: allocated (the default), peak, or live (the default with --from or --to)");
}

void describe_command_lines(po::options_description& options) {
  options.add_options()("command-lines", "keep the arguments of processes, which may hold secrets");
}

std::string recording_path(const Arguments& arguments, std::string_view command) {
  if (arguments.operands.size() > 1 || !arguments.command.empty())
    fail_usage("{0} takes one recording. See 'skewless {0} --help'.", command);
  if (!arguments.operands.empty()) return arguments.operands.front();
  constexpr const char* kDefault = "profile.skl";
  if (access(kDefault, F_OK) != 0)
    fail_usage("there is no {} here. Name a recording, or make one with 'skewless record'.", kDefault);
  return kDefault;
}

ReadOptions load_options(const Arguments& arguments) {
  using namespace filter_options;
  using namespace values;
  ReadOptions options;
  const std::vector<Pid> listed_pids = all_listed<pids>(arguments, "pid");
  options.filters = {.from = given<time_from_start>(arguments, "from"),
                     .to = given<time_from_start>(arguments, "to"),
                     .pids = {listed_pids.begin(), listed_pids.end()},
                     .focus = arguments.get<std::string>("focus"),
                     .states = given<states>(arguments, "state").value_or(profile::States::all),
                     .frames = given<frames>(arguments, "frames").value_or(profile::Frames::mixed),
                     .merge_by_name = arguments.has("merge")};
  options.command_lines = arguments.has("command-lines");
  options.symbolize = {
      .symbol_directories = all_given<folder>(arguments, "symbols"), .progress = show_status, .warn = say};
  options.event = arguments.get<std::string>("event");
  options.heap_measure = given<measure>(arguments, "heap");
  if (options.heap_measure && !options.event.empty() && options.event != recording::kHeapEvent)
    fail_usage("--heap reads the event heap, so it does not go with --event {}.", options.event);
  options.perf_data = {.event = options.event, .kallsyms = importing::open_kallsyms()};
  profile::Filters& filters = options.filters;
  if (filters.to && *filters.to <= filters.from.value_or(0)) fail_usage("--to must be later than --from.");
  if (arguments.has("thread")) filters.thread = thread_option(arguments.get<std::string>("thread"));
  const char* servers = std::getenv("DEBUGINFOD_URLS");
  if (arguments.has("symbols") || (servers != nullptr && *servers != '\0'))
    options.resymbolize = symbols::Resymbolize::without_lines;
  return options;
}

profile::Profile load_profile(const Fd& file, const std::string& path, const ReadOptions& options) {
  Fd converted;
  if (importing::is_perf_data(file.get()))
    converted = importing::convert_perf_data(file.get(), path, options.perf_data, options.symbolize);
  profile::LoadOptions loading = static_cast<const profile::LoadOptions&>(options);
  if (converted) loading.event.clear();  // the conversion has chosen
  int fd = converted ? converted.get() : file.get();
  std::vector<recording::Record> names = symbols::find_names(fd, path, options.resymbolize, options.symbolize);
  show_status("reading " + path);
  std::optional<OutputFile> redacted;
  std::string damage;
  if (options.redact) {
    redacted = OutputFile::in_memory();
    damage = formats::write_redacted(fd, path, std::exchange(names, {}),
                                     [&](std::string_view bytes) { redacted->write(bytes); });
    fd = redacted->fd();
  }
  profile::Profile profile = profile::load(fd, redacted ? "the recording" : path, loading, std::move(names));
  show_status("");
  if (!damage.empty()) say("warning: " + damage);
  for (const std::string& warning : profile.account.warnings) say("warning: " + warning);
  if (options.filters.states == profile::States::waiting && !profile.account.capture.off_cpu && profile.tallies.empty())
    say(fmt::format("warning: {} has no waiting time. Record with --off-cpu.", path));
  else if (profile.filtered && profile.tallies.empty() &&
           (profile.unit() != profile::Unit::bytes || profile.heap.tallies.empty()))
    say(
        fmt::format("warning: no sample of {}, which lasts {:.3f} s, passes the filters. 'skewless report' lists "
                    "its processes, threads and functions.",
                    path, to_seconds(profile.account.duration())));
  return profile;
}

}  // namespace skewless::cli
