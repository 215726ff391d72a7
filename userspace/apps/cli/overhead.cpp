#include <fmt/format.h>

#include <boost/algorithm/string.hpp>

#include "apps/cli/option_values.h"
#include "apps/cli/overhead_limit.h"
#include "apps/overhead/formats.h"
#include "apps/overhead/rounds.h"
#include "capture/kernel/scheduler_tick.h"
#include "capture/sources/settings.h"
#include "core/base/files.h"
#include "core/base/output_file.h"
#include "core/base/strings.h"

namespace skewless::cli::overhead_command {
namespace {

using Words = std::vector<std::string>;

constexpr double kDefaultMaxSeconds = 300;
constexpr double kLongestSeconds = 1e8;

void describe(po::options_description& options) {
  using values::text;
  const auto texts = [](const char* name) { return po::value<Words>()->value_name(name); };
  auto add = options.add_options();
  add("runs", po::value<int>()->value_name("N"), "run this many rounds");
  add("precision", text("PERCENT"), "run rounds until every interval is within this much of its value (default 1)");
  add("max-time", po::value<double>()->value_name("SECONDS"),
      "begin no round that would end later (default 300, "
      "or none with --runs)");
  add("warmup", po::value<int>()->value_name("N"), "rounds to run first and not count (default 1)");
  add("prepare", text("CMD"), "a shell command to run, untimed, before every run");
  add("frequency,F", texts("HZ[,HZ...]"), "skewless's rates to measure (default 997, or the tick's)");
  add("clock", texts("CLOCK[,CLOCK...]"), "its clocks to measure: timer (default), tick");
  add("max-overhead", text("PERCENT"), "the budget that it records with (default 50)");
  add("unwind", texts("MODE[,MODE...]"), "its ways of walking stacks to measure: auto (default), fp, leaf");
  add("against", texts("PREFIX"), "measure another profiler too, given as shell text to put before the command");
  add("score", text("REGEX"), "take the command's own score from its output: the first group of the last match");
  add("lower-is-better", "the score is a time or a cost");
  add("fail-above", text("PERCENT"), "exit 1 if an interval lies wholly above this");
  add("output,o", texts("FILE"), "also write .json, .csv, .md or .svg");
  add("pid,p", po::value<Pid>()->value_name("PID"), "measure a running process's CPU use instead of a command");
  add("window", po::value<double>()->value_name("SECONDS"), "with -p, the length of each run (default 1)");
}

Words listed(const Arguments& arguments, const std::string& option, const std::string& otherwise) {
  Words items;
  boost::split(items, boost::join(arguments.get<Words>(option, {otherwise}), ","), boost::is_any_of(","));
  for (std::string& item : items) boost::trim(item);
  return items;
}

Words chosen(const Arguments& arguments, const std::string& option, const Words& known) {
  Words items = listed(arguments, option, known.front());
  for (std::string& item : items) item = known[choose(option, boost::to_lower_copy(item), known)];
  return items;
}

std::vector<overhead::Configuration> configurations_from(const Arguments& arguments) {
  std::vector<overhead::Configuration> configurations;
  const std::optional<double> budget = percentage(arguments, "max-overhead");
  for (const std::string& clock_name : chosen(arguments, "clock", {"timer", "tick"})) {
    const auto clock = clock_name == "tick" ? recording::Clock::tick : recording::Clock::timer;
    for (const std::string& rate : listed(arguments, "frequency", std::to_string(capture::default_frequency(clock)))) {
      const std::uint32_t frequency = parse_number<std::uint32_t>(rate).value_or(0);
      if (frequency == 0) fail_usage("-F takes rates in Hz, such as 997 or 99,997, not '{}'.", rate);
      if (clock == recording::Clock::tick) kernel::require_tick(frequency);
      for (const std::string& mode : chosen(arguments, "unwind", {"auto", "fp", "leaf"})) {
        overhead::Configuration own{overhead::own_configuration_name(frequency, mode, clock),
                                    {"-F", rate, "--unwind", mode, "--clock", clock_name}};
        if (budget) {
          own.record_options.push_back(fmt::format("--max-overhead={}", *budget));
          own.name += fmt::format(" --max-overhead {}", *budget);
        }
        configurations.push_back(std::move(own));
      }
    }
  }
  for (const std::string& prefix : arguments.get<Words>("against")) {
    if (boost::trim_copy(prefix).empty()) fail_usage("--against needs a prefix, such as 'perf record -g --'.");
    configurations.push_back({.name = prefix, .prefix = boost::trim_copy(prefix)});
  }
  return configurations;
}

Nanos duration_from(const Arguments& arguments, const std::string& option, double otherwise) {
  const double seconds = arguments.get(option, otherwise);
  if (arguments.has(option) && !(seconds >= 0.001 && seconds <= kLongestSeconds))
    fail_usage("--{} takes a number of seconds above 0, not {}.", option, seconds);
  return from_seconds(seconds);
}

void check_combination(const Arguments& arguments) {
  if (!arguments.operands.empty())
    fail_usage("put -- before the command: skewless overhead -- {}", arguments.operands[0]);
  if (arguments.command.empty() == !arguments.has("pid")) fail_usage("give either -- COMMAND or -p PID.");
  if (arguments.get<Pid>("pid", 1) <= 0) fail_usage("-p takes the id of one process.");
  if (arguments.has("runs") && arguments.has("precision")) fail_usage("give either --runs or --precision, not both.");
  if (arguments.get("runs", 2) < 2) fail_usage("--runs must be at least 2: one round gives no interval.");
  if (arguments.get("warmup", 0) < 0) fail_usage("--warmup cannot be negative.");
  if (percentage(arguments, "precision").value_or(1) <= 0) fail_usage("--precision must be above 0.");
  if (arguments.has("score") && arguments.has("pid")) fail_usage("--score reads a command's output, and -p runs none.");
  if (arguments.get<std::string>("score", ".").empty()) fail_usage("--score needs a regular expression.");
  if (arguments.has("lower-is-better") && !arguments.has("score")) fail_usage("--lower-is-better needs --score.");
  if (arguments.has("window") && !arguments.has("pid")) fail_usage("--window needs -p.");
}

overhead::Plan plan_from(const Arguments& arguments) {
  check_combination(arguments);
  return {.command = arguments.command,
          .pid = arguments.get<Pid>("pid"),
          .window = duration_from(arguments, "window", 1),
          .configurations = configurations_from(arguments),
          .rounds = static_cast<std::size_t>(arguments.get("runs", 0)),
          .precision_percent = percentage(arguments, "precision").value_or(1),
          .max_time = duration_from(arguments, "max-time", arguments.has("runs") ? 0 : kDefaultMaxSeconds),
          .warmup_rounds = static_cast<std::size_t>(arguments.get("warmup", 1)),
          .prepare = arguments.get<std::string>("prepare"),
          .score_pattern = arguments.get<std::string>("score"),
          .lower_score_is_better = arguments.has("lower-is-better")};
}

struct Output {
  overhead::Format format;
  OutputFile file;
};

void report(const overhead::Summary& summary, std::vector<Output>& outputs) {
  // Files first: whoever reads stdout may have gone with the same Ctrl-C.
  std::exception_ptr unwritten;
  for (Output& output : outputs) {
    try {
      output.file.write(output.format(summary));
      output.file.publish();
    } catch (const Error&) {
      unwritten = std::current_exception();
    }
  }
  if (!write_all(STDOUT_FILENO, overhead::as_text(summary))) check(-1, "write to stdout");
  for (const std::string& warning : summary.warnings) say("warning: " + warning);
  if (unwritten) std::rethrow_exception(unwritten);
}

int run(const Arguments& arguments) {
  const overhead::Plan plan = plan_from(arguments);
  const auto limit = percentage(arguments, "fail-above");
  std::vector<Output> outputs;
  for (const std::string& path : arguments.get<Words>("output"))
    outputs.push_back({overhead::format_for(path), OutputFile(path)});

  const overhead::RoundsOutcome outcome = overhead::run_rounds(plan, show_status);
  const bool enough = outcome.runs.rounds() >= overhead::kFewestRounds;
  if (outcome.signal != 0)
    say(enough ? fmt::format("interrupted; reporting the {} finished rounds.", outcome.runs.rounds())
               : "interrupted before two rounds had finished, so there is nothing to report.");
  int status = 0;
  if (enough) {
    const overhead::Summary summary = overhead::summarize(plan, outcome.runs);
    report(summary, outputs);
    if (limit) status = status_after(overhead::breaches(summary, *limit));
  }
  if (outcome.error) std::rethrow_exception(outcome.error);
  return outcome.signal != 0 ? 128 + outcome.signal : status;
}

const Registration registration({
    .name = "overhead",
    .summary = "measure how much profiling slows a program, against an unprofiled baseline",
    .usage = "[OPTION...] ( -- COMMAND [ARG...] | -p PID )",
    .examples = "  sudo skewless overhead -F 99,997 -o result.json -- xz -kc data\n"
                "  sudo skewless overhead --runs 20 --against 'perf record -g -o /dev/null --' -- ./benchmark\n"
                "  sudo skewless overhead --clock timer,tick -- ./benchmark\n"
                "  sudo skewless overhead --unwind leaf,auto -p 1234\n",
    .describe = describe,
    .run = run,
});

}  // namespace
}  // namespace skewless::cli::overhead_command
