#include "apps/cli/filters.h"

#include <regex.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <sstream>

#include "apps/cli/messages.h"
#include "core/base/strings.h"

namespace skewless::cli {
namespace filter_options {
namespace {

using Words = std::vector<std::string>;

std::optional<Nanos> time_option(const Arguments& arguments, const char* name) {
  if (!arguments.has(name)) return {};
  const auto seconds = arguments.get<double>(name);
  if (!(seconds >= 0 && seconds < 1e9))
    fail_usage("--{} takes seconds from the start of the capture, such as 1.5, not {}.", name, seconds);
  return from_seconds(seconds);
}

std::set<Pid> pids_option(const Words& lists) {
  std::set<Pid> pids;
  for (const std::string& list : lists) {
    std::istringstream words(list + ",");
    for (std::string word; std::getline(words >> std::ws, word, ',');) {
      const Pid pid = parse_number<Pid>(word).value_or(-1);
      if (pid < 0) fail_usage("--pid takes process ids, such as 12,34, not '{}'.", list);
      pids.insert(pid);
    }
  }
  return pids;
}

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

profile::States state_option(const std::string& word) {
  using enum profile::States;
  return std::array{running, waiting, all}.at(choose("state", word, {"running", "waiting", "all"}));
}

profile::Frames frames_option(const std::string& word) {
  using enum profile::Frames;
  return std::array{mixed, script, native}.at(choose("frames", word, {"mixed", "script", "native"}));
}

profile::HeapMeasure measure_option(const std::string& word) {
  return profile::kHeapMeasures.at(choose("heap", word, {"allocated", "peak", "live"}));
}

}  // namespace
}  // namespace filter_options

void describe_filters(po::options_description& options) {
  using filter_options::Words;
  auto add = options.add_options();
  add("from", po::value<double>()->value_name("SECONDS"), "leave out what came before, counted from the start");
  add("to", po::value<double>()->value_name("SECONDS"), "leave out what came after");
  add("pid", po::value<Words>()->value_name("PID,..."), "keep only these processes");
  add("thread", po::value<std::string>()->value_name("REGEX"), "keep only threads whose name matches");
  add("focus", po::value<std::string>()->value_name("FUNCTION"), "keep only stacks that hold this function");
  add("state", po::value<std::string>()->value_name("STATE"), "keep running or waiting time, or all (the default)");
  add("frames", po::value<std::string>()->value_name("KIND"),
      "show script or native frames, or mixed (the default): script frames in place of the interpreter's own");
  add("merge", "merge processes of one name, and their threads of one name");
  add("symbols", po::value<Words>()->value_name("DIR"), "look for debug files here too");
  add("event", po::value<std::string>()->value_name("NAME"),
      "read this event of a recording or a perf.data (default: the first)");
  add("heap", po::value<std::string>()->value_name("MEASURE"),
      "count the heap's bytes: allocated (the default), peak, or live (the default with --from or --to)");
}

std::vector<std::string> directories(const Arguments& arguments, const char* option, std::string_view contents) {
  auto paths = arguments.get<filter_options::Words>(option);
  for (const std::string& path : paths) {
    struct stat status {};
    if (stat(path.c_str(), &status) != 0 || !S_ISDIR(status.st_mode))
      fail_usage("--{} takes a folder that holds {}, and {} is no folder.", option, contents, path);
  }
  return paths;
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
  ReadOptions options;
  options.filters = {.from = time_option(arguments, "from"),
                     .to = time_option(arguments, "to"),
                     .pids = pids_option(arguments.get<Words>("pid")),
                     .focus = arguments.get<std::string>("focus"),
                     .states = state_option(arguments.get<std::string>("state", "all")),
                     .frames = frames_option(arguments.get<std::string>("frames", "mixed")),
                     .merge_by_name = arguments.has("merge")};
  options.symbolize = {.symbol_directories = symbol_directories(arguments), .progress = show_status, .warn = say};
  options.event = arguments.get<std::string>("event");
  if (arguments.has("heap")) options.heap_measure = measure_option(arguments.get<std::string>("heap"));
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
  const int fd = converted ? converted.get() : file.get();
  std::vector<recording::Record> names = symbols::find_names(fd, path, options.resymbolize, options.symbolize);
  show_status("reading " + path);
  profile::Profile profile = profile::load(fd, path, loading, std::move(names));
  show_status("");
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
