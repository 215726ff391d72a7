#include "cli/record_options.h"

#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <charconv>
#include <set>

#include "abi/maps.h"
#include "base/error.h"
#include "cli/options_file.h"
#include "cli/view.h"
#include "export/formats.h"
#include "kernel/requirements.h"
#include "share/pyroscope.h"

namespace skewless::cli {
namespace record_values {

// An option's value that is checked as it is stored, so that an options file can name the line of a bad one.
template <auto kParse>
struct Checked {
  decltype(kParse(std::string())) value{};
};

template <auto kParse>
void validate(boost::any& stored, const std::vector<std::string>& words, Checked<kParse>*, int) {
  po::validators::check_first_occurrence(stored);
  try {
    stored = Checked<kParse>{kParse(po::validators::get_single_string(words))};
  } catch (const Error& error) {
    throw po::error(boost::trim_right_copy_if(std::string(error.what()), boost::is_any_of(".")));
  }
}

template <typename Number>
std::optional<Number> number_in(std::string_view text, Number least, Number most) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  const bool valid = error == std::errc{} && end == text.data() + text.size() && number >= least && number <= most;
  return valid ? std::optional(number) : std::nullopt;
}

std::uint32_t hertz(const std::string& text) {
  if (const auto rate = number_in<std::uint32_t>(text, 1, UINT32_MAX)) return *rate;
  fail_usage("'{}' is not a frequency. Give a whole number of samples a second, such as 997.", text);
}

Nanos seconds(const std::string& text) {
  if (const auto time = number_in(text, 1e-3, 1e9)) return from_seconds(*time);
  fail_usage("'{}' is not a time. Give seconds, from 0.001, such as 10 or 0.5.", text);
}

std::uint64_t count(const std::string& text) {
  if (const auto number = number_in<std::uint64_t>(text, 1, UINT32_MAX)) return *number;
  fail_usage("'{}' is not a count. Give a whole number from 1.", text);
}

template <std::uint64_t kLeast, std::uint64_t kMost>
std::uint64_t size(const std::string& text) {
  const std::size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  const std::string unit = boost::to_lower_copy(boost::trim_copy(text.substr(digits)));
  const std::size_t power = unit.empty() || unit == "b" ? 0 : std::string_view("kmg").find(unit[0]) + 1;
  const bool known =
      power == 0 ? unit.empty() || unit == "b" : unit.size() == 1 || unit.substr(1) == "b" || unit.substr(1) == "ib";
  const double bytes = number_in(std::string_view(text).substr(0, digits), 0.0, 1e15).value_or(0) * (1 << 10 * power);
  if (known && bytes >= kLeast && bytes <= kMost) return static_cast<std::uint64_t>(bytes);
  fail_usage("'{}' is not a size from {}K to {}G. Write it like 512K or 64M.", text, kLeast / kKiB, kMost / kGiB);
}
constexpr auto kBufferSize = size<4 * kKiB, kGiB>;
constexpr auto kMemorySize = size<64 * kKiB, 64 * kGiB>;

recording::UnwindMode unwind_mode(const std::string& text) {
  using enum recording::UnwindMode;
  for (const recording::UnwindMode mode : {automatic, frame_pointers, leaf})
    if (boost::iequals(text, name_of(mode))) return mode;
  fail_usage("'{}' is not a way to unwind. Use auto, fp or leaf.", text);
}

recording::Clock sampling_clock(const std::string& text) {
  for (const recording::Clock clock : {recording::Clock::timer, recording::Clock::tick})
    if (boost::iequals(text, name_of(clock))) return clock;
  fail_usage("'{}' is not a clock. Use timer or tick.", text);
}

double percent(const std::string& text) {
  if (const auto share = number_in(boost::trim_right_copy_if(text, boost::is_any_of("% ")), 0.01, 1e4)) return *share;
  fail_usage("'{}' is not a percentage. Give a number from 0.01 to 10000, such as 2.", text);
}

std::vector<int> cpu_list(const std::string& text) { return kernel::parse_cpu_list(text); }

std::vector<Pid> pid_list(const std::string& text) {
  std::vector<std::string> words;
  boost::split(words, text, boost::is_any_of(", \n"), boost::token_compress_on);
  std::set<Pid> pids;
  for (const std::string& word : words) pids.insert(number_in<Pid>(word, 1, INT32_MAX).value_or(0));
  if (pids.contains(0)) fail_usage("'{}' is not a list of pids. Write it like 1200,1207.", text);
  return {pids.begin(), pids.end()};
}

std::string output_path(const std::string& text) {
  exporting::check_format(text);
  return text;
}

recording::Label label(const std::string& text) {
  const std::size_t equals = text.find('=');
  if (equals == 0 || equals == std::string::npos) fail_usage("'{}' is not a label. Write KEY=VALUE.", text);
  return {text.substr(0, equals), text.substr(equals + 1)};
}

std::string push_url(const std::string& text) {
  share::check_push_url(text);
  return text;
}

template <auto kParse>
po::value_semantic* one(const char* name) {
  return po::value<Checked<kParse>>()->value_name(name);
}
template <auto kParse>
po::value_semantic* many(const char* name) {
  return po::value<std::vector<Checked<kParse>>>()->value_name(name);
}
po::value_semantic* text(const char* name) { return po::value<std::string>()->value_name(name); }

template <auto kParse>
auto given(const Arguments& arguments, const char* option) {
  return arguments.has(option) ? std::optional(arguments.get<Checked<kParse>>(option).value) : std::nullopt;
}
template <auto kParse>
auto all_given(const Arguments& arguments, const char* option) {
  std::vector<decltype(Checked<kParse>::value)> values;
  for (const auto& each : arguments.get<std::vector<Checked<kParse>>>(option)) values.push_back(each.value);
  return values;
}

void check_combination(const Arguments& arguments, const session::Request& options) {
  if (!arguments.operands.empty())
    fail_usage("unexpected '{0}'. Put the command after two dashes: skewless record -- {0} ...", arguments.operands[0]);
  const int targets = !options.command.empty() + !options.pids.empty() + arguments.has("cgroup") + options.all;
  if (targets != 1)
    fail_usage("give one target: -- COMMAND, -p PID, --cgroup PATH or --all. See 'skewless record --help'.");
  const auto needs = [&](const char* option, bool met, const char* what) {
    if (arguments.has(option) && !met) fail_usage("--{} needs {}. See 'skewless record --help'.", option, what);
  };
  needs("as-root", !options.command.empty(), "a command to launch");
  needs("jit", !options.command.empty(), "a command to launch");
  needs("per-task", !options.command.empty() || !options.pids.empty(), "a command or -p");
  needs("memory", options.last.has_value(), "--last");
  needs("keep", options.every || options.last || options.paused, "numbered profiles, from --every, --last or --paused");
  needs("every", !options.last, "every sample, and --last keeps only the newest");
  needs("open", !options.every, "one profile, and --every writes many");
  if (std::set(options.outputs.begin(), options.outputs.end()).size() != options.outputs.size())
    fail_usage("an output is named twice. Give each -o a name of its own.");
}

}  // namespace record_values

void describe_record_options(po::options_description& options) {
  using namespace record_values;
  // clang-format off
  options.add_options()
    ("pid,p", many<pid_list>("PID[,PID...]"), "attach to running processes")
    ("cgroup", text("PATH"), "sample a cgroup v2 and those below it")
    ("all,a", "sample the whole system")
    ("output,o", many<output_path>("FILE"), "write this file: .skl, .json, .json.gz, .folded, .html or .pb.gz (default: profile.skl and profile.json.gz)")
    ("frequency,F", one<hertz>("HZ"), "samples a second on each CPU (default: 997, or every tick)")
    ("clock", one<sampling_clock>("timer|tick"), "sample on a timer of our own (default), or far more cheaply within the scheduler's tick")
    ("max-overhead", one<percent>("PERCENT"), "lower a CPU's rate while sampling would slow it by more than this (default: 50)")
    ("duration,d", one<seconds>("SECONDS"), "stop after this long")
    ("unwind", one<unwind_mode>("auto|fp|leaf"), "walk stacks from unwind tables (default), by frame pointers alone, or not at all")
    ("cpu", one<cpu_list>("LIST"), "sample only these CPUs, as in 0-3,8")
    ("buffer-size", one<kBufferSize>("SIZE"), "of the ring buffer, rounded up to a power of two (default: a second of samples, at least 4M)")
    ("off-cpu", "also show where threads wait")
    ("per-task", "put the clock on the target's threads, so that other work takes no interrupt")
    ("as-root", "under sudo, run the command as root")
    ("jit", "make the command's runtimes name their generated code")
    ("symbols", po::value<std::vector<std::string>>()->value_name("DIR"), "also look for debug files here")
    ("last", one<seconds>("SECONDS"), "keep only the newest samples, in memory; SIGUSR2 writes them")
    ("memory", one<kMemorySize>("SIZE"), "the memory for --last (default: 16M)")
    ("paused", "sample only from SIGUSR1 to SIGUSR2, which writes a numbered profile")
    ("pid-file", text("FILE"), "write our pid here once signals are safe to send")
    ("options", text("FILE"), "read 'name = value' lines, and again at each SIGUSR1")
    ("every", one<seconds>("SECONDS"), "write a numbered profile for each interval")
    ("keep", one<count>("N"), "keep only the newest N numbered profiles")
    ("label", many<label>("KEY=VALUE"), "tag the profiles")
    ("push", one<push_url>("URL"), "send each profile to a Grafana Pyroscope server")
    ("open", "open the profile in the Firefox Profiler")
    ("profiler-url", text("URL"), "for --open: a self-hosted Firefox Profiler");
  // clang-format on
}

RecordOptions read_record_options(const Arguments& command_line) {
  using namespace record_values;
  Arguments arguments = command_line;
  if (arguments.has("options")) {
    po::options_description known;
    describe_record_options(known);
    arguments.options = with_options_file(command_line.options, known, arguments.get<std::string>("options"));
  }
  const auto clock = given<sampling_clock>(arguments, "clock").value_or(recording::Clock::timer);
  session::Request options{
      .sampling = {.frequency = given<hertz>(arguments, "frequency").value_or(collect::default_frequency(clock)),
                   .unwind = given<unwind_mode>(arguments, "unwind").value_or(recording::UnwindMode::automatic),
                   .cpus = given<cpu_list>(arguments, "cpu").value_or(std::vector<int>()),
                   .buffer_bytes = given<kBufferSize>(arguments, "buffer-size").value_or(0),
                   .off_cpu = arguments.has("off-cpu"),
                   .per_task = arguments.has("per-task"),
                   .clock = clock,
                   .max_overhead_percent =
                       given<percent>(arguments, "max-overhead").value_or(collect::Settings::kDefaultMaxOverhead)},
      .command = arguments.command,
      .cgroup = arguments.get<std::string>("cgroup"),
      .all = arguments.has("all"),
      .as_root = arguments.has("as-root"),
      .jit = arguments.has("jit"),
      .paused = arguments.has("paused"),
      .duration = given<seconds>(arguments, "duration"),
      .pid_file = arguments.get<std::string>("pid-file"),
      .outputs = all_given<output_path>(arguments, "output"),
      .symbol_directories = arguments.get<std::vector<std::string>>("symbols"),
      .labels = all_given<label>(arguments, "label"),
      .last = given<seconds>(arguments, "last"),
      .memory_bytes = given<kMemorySize>(arguments, "memory").value_or(16 * kMiB),
      .every = given<seconds>(arguments, "every"),
      .keep = given<count>(arguments, "keep"),
      .push_url = given<push_url>(arguments, "push").value_or("")};
  for (const auto& pids : all_given<pid_list>(arguments, "pid"))
    options.pids.insert(options.pids.end(), pids.begin(), pids.end());
  if (options.outputs.empty()) options.outputs = {"profile.skl", "profile.json.gz"};
  check_combination(arguments, options);
  if (!options.push_url.empty()) share::check_push_labels(options.labels);
  const auto profiler_url = arguments.get<std::string>("profiler-url");
  if (!profiler_url.empty()) check_profiler_url(profiler_url);
  return {.request = options, .open = arguments.has("open"), .profiler_url = profiler_url};
}

}  // namespace skewless::cli
