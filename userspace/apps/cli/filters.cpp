#include "apps/cli/filters.h"

#include <regex.h>
#include <unistd.h>

#include <boost/algorithm/string/predicate.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <cstdlib>

#include "apps/cli/messages.h"
#include "apps/cli/option_values.h"
#include "apps/cli/shared_options.h"
#include "core/base/clock.h"
#include "core/base/strings.h"
#include "core/base/text.h"

namespace skewless::cli {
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
  return std::array{source, mixed, script, native}[values::choice(text, {"source", "mixed", "script", "native"})];
}

profile::Slowest slowest(const std::string& text) {
  if (text.find('%') != std::string::npos) return {values::percent_within(text, 0.0001, 100), true};
  return {static_cast<double>(values::count(text))};
}

profile::HeapMeasure measure(const std::string& text) {
  using enum profile::HeapMeasure;
  return values::named<allocated, peak, live, growth, managed>(text);
}

}  // namespace

void describe_filters(po::options_description& options) {
  using namespace values;
  auto add = options.add_options();
  add("from", one<moment>("TIME"),
      "leave out what came before: a clock time, as in 09:50 or '2027-01-02 09:50 UTC'; one before now, as in -10m; or "
      "one from the start, as in 1.5 or 1m30s");
  add("to", one<moment>("TIME"), "leave out what came after");
  add("host", many<items>("NAME,..."), "keep only the recordings of these hosts");
  add("label", many<labels>("KEY=VALUE"), "keep only what has this label; of several values for a key, any will do");
  add("pid", many<pids>("PID,..."), "keep only these processes");
  describe_cgroups(options, "keep only");
  add("thread", text("REGEX"), "keep only threads whose name matches");
  add("focus", text("FUNCTION"), "keep only stacks that hold this function");
  add("marker", text("NAME"), "keep only the time within intervals of this name, such as request");
  add("slowest", one<slowest>("N|P%"),
      "keep only the longest of them, or of the requests; report says why they were slow");
  add("state", one<states>("STATE"), "keep running or waiting time, or all (the default)");
  add("frames", one<frames>("KIND"),
      "source (the default) shows scripts and their extensions, mixed adds the runtime's helpers, and script or native "
      "shows one kind alone");
  add("merge", "merge processes of one name, and their threads of one name");
  add("symbols", many<folder>("DIR"), "look for debug files here too");
  add("source-dir", many<folder>("DIR"), "look for source files and source maps here first; may be repeated");
  add("event", text("NAME"), "read this event of a recording or a perf.data (default: the first)");
  add("heap", one<measure>("MEASURE"),
      "count the heap's bytes: allocated (the default), peak, live (the default with --from or --to), growth, or "
      "managed (the default for a JVM or Go)");
}

void describe_command_lines(po::options_description& options) {
  options.add_options()("command-lines", "keep the arguments of processes, which may hold secrets");
}

profile::Moment moment(const std::string& typed) {
  const std::string text = boost::trim_copy(typed);
  if (const auto clock_time = profile::parse_clock_time(text)) return *clock_time;
  try {
    const bool says_ago = boost::iends_with(text, " ago");
    if (!says_ago && !text.starts_with('-')) return {.time = values::time_from_start(text)};
    const std::string length = says_ago ? text.substr(0, text.size() - 4) : text.substr(1);
    // "-5" may as well mean seconds before the end.
    if (!parse_number<double>(length))
      return {profile::Moment::Kind::unix_time, read_clock(CLOCK_REALTIME) - values::time_from_start(length)};
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the message below has all the forms
  }
  fail_usage(
      "'{}' is not a time. Write a clock time like 09:50 or '2027-01-02 09:50:30 +01:00', a time before now like -10m, "
      "or a time from the start of the capture like 1.5, 500ms or 1m30s.",
      typed);
}

std::vector<std::string> recording_paths(const Arguments& arguments, std::string_view command) {
  if (!arguments.command.empty())
    fail_usage("{0} takes recordings or folders, and no command. See 'skewless {0} --help'.", command);
  if (!arguments.operands.empty()) return arguments.operands;
  constexpr const char* kDefault = "profile.skl";
  if (access(kDefault, F_OK) != 0)
    fail_usage("there is no {} here. Name a recording, or make one with 'skewless record'.", kDefault);
  return {kDefault};
}

ReadOptions load_options(const Arguments& arguments) {
  using namespace values;
  ReadOptions options;
  const std::vector<Pid> listed_pids = all_listed<pids>(arguments, "pid");
  options.from = given<moment>(arguments, "from");
  options.to = given<moment>(arguments, "to");
  options.hosts = all_listed<items>(arguments, "host");
  for (const recording::Label& label : all_listed<labels>(arguments, "label"))
    options.labels.push_back({printable(label.key), printable(label.value)});
  options.filters = {.pids = {listed_pids.begin(), listed_pids.end()},
                     .focus = arguments.get<std::string>("focus"),
                     .states = given<states>(arguments, "state").value_or(profile::States::all),
                     .frames = given<frames>(arguments, "frames").value_or(profile::Frames::source),
                     .merge_by_name = arguments.has("merge")};
  options.filters.cgroups = chosen_cgroups(arguments);
  options.command_lines = arguments.has("command-lines");
  options.symbolize = {.symbol_directories = all_given<folder>(arguments, "symbols"),
                       .source_directories = all_given<folder>(arguments, "source-dir"),
                       .progress = show_status,
                       .warn = say};
  options.event = arguments.get<std::string>("event");
  options.heap_measure = given<measure>(arguments, "heap");
  if (options.heap_measure && !options.event.empty() && options.event != recording::kHeapEvent)
    fail_usage("--heap reads the event heap, so it does not go with --event {}.", options.event);
  options.perf_data = {.event = options.event, .kallsyms = importing::open_kallsyms()};
  profile::Filters& filters = options.filters;
  filters.slowest = given<slowest>(arguments, "slowest");
  filters.marker = arguments.get<std::string>("marker");
  if (filters.slowest && filters.marker.empty()) filters.marker = recording::kRequestMarker;
  if (arguments.has("thread")) filters.thread = thread_option(arguments.get<std::string>("thread"));
  if (arguments.has("source-dir")) options.resymbolize = symbols::Resymbolize::scripts;
  const char* servers = std::getenv("DEBUGINFOD_URLS");
  if (arguments.has("symbols") || (servers != nullptr && *servers != '\0'))
    options.resymbolize = symbols::Resymbolize::without_lines;
  return options;
}

}  // namespace skewless::cli
