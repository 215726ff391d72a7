#include <fmt/format.h>

#include <boost/algorithm/string.hpp>

#include "apps/cli/option_values.h"
#include "apps/cli/shared_options.h"
#include "apps/overhead/experiment.h"
#include "apps/overhead/formats.h"
#include "capture/kernel/scheduler_tick.h"
#include "capture/sources/settings.h"
#include "core/base/output_file.h"

namespace skewless::cli::overhead_command {
namespace {

using Words = std::vector<std::string>;

constexpr Nanos kDefaultMaxTime = 300 * kSecond;

// One round gives no interval.
std::uint64_t rounds(const std::string& text) { return values::count_within(text, 2, INT32_MAX); }

double precision(const std::string& text) { return values::percent_within(text, 1e-6, values::kLargestPercent); }

Pid one_process(const std::string& text) {
  const std::vector<Pid> pids = values::pids(text);
  if (pids.size() != 1 || pids.front() == 0) fail_usage("'{}' is not the id of one process.", text);
  return pids.front();
}

void describe(po::options_description& options) {
  using namespace values;
  auto add = options.add_options();
  add("runs", one<rounds>("N"), "run this many rounds");
  add("precision", one<precision>("PERCENT"),
      "run rounds until every interval is within this much of its value (default 1)");
  add("max-time", one<duration>("TIME"), "begin no round that would end later (default 300, or none with --runs)");
  add("warmup", one<count_or_zero>("N"), "rounds to run first and not count (default 1)");
  add("prepare", text("CMD"), "a shell command to run, untimed, before every run");
  add("frequency,F", many<list_of<hertz>>("HZ[,HZ...]"), "skewless's rates to measure (default 997, or the tick's)");
  add("clock", many<list_of<sampling_clock>>("CLOCK[,CLOCK...]"), "its clocks to measure: timer (default), tick");
  add("max-overhead", one<budget>("PERCENT"), "the budget that it records with (default 50)");
  add("unwind", many<list_of<unwind_mode>>("MODE[,MODE...]"),
      "its ways of walking stacks to measure: auto (default), fp, leaf");
  add("against", po::value<Words>()->value_name("PREFIX"),
      "measure another profiler too, given as shell text to put before the command");
  add("score", text("REGEX"), "take the command's own score from its output: the first group of the last match");
  add("lower-is-better", "the score is a time or a cost");
  add("fail-above", one<change>("PERCENT"), "exit 1 if an interval lies wholly above this");
  add("output,o", many<path>("FILE"), "also write .json, .csv, .md or .svg");
  add("command-lines", "keep the command's arguments in .md and .svg");
  add("pid,p", one<one_process>("PID"), "measure a running process's CPU use instead of a command");
  add("window", one<duration>("TIME"), "with -p, the length of each run (default 1)");
}

template <auto kParse>
auto listed(const Arguments& arguments, const char* option, decltype(kParse("")) otherwise) {
  return arguments.has(option) ? values::all_listed<values::list_of<kParse>>(arguments, option)
                               : std::vector{otherwise};
}

std::vector<overhead::Configuration> configurations_from(const Arguments& arguments) {
  using namespace values;
  std::vector<overhead::Configuration> configurations;
  const std::optional<double> most = given<budget>(arguments, "max-overhead");
  for (const recording::Clock clock : listed<sampling_clock>(arguments, "clock", recording::Clock::timer)) {
    for (const std::uint32_t frequency : listed<hertz>(arguments, "frequency", capture::default_frequency(clock))) {
      if (clock == recording::Clock::tick) kernel::require_tick(frequency);
      for (const auto mode : listed<unwind_mode>(arguments, "unwind", recording::UnwindMode::automatic)) {
        overhead::Configuration own{overhead::own_configuration_name(frequency, name_of(mode), clock),
                                    {"-F", std::to_string(frequency), "--unwind", std::string(name_of(mode)), "--clock",
                                     std::string(name_of(clock))}};
        if (most) {
          own.record_options.push_back(fmt::format("--max-overhead={}", *most));
          own.name += fmt::format(" --max-overhead {}", *most);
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

void check_combination(const Arguments& arguments) {
  if (!arguments.operands.empty())
    fail_usage("put -- before the command: skewless overhead -- {}", arguments.operands[0]);
  if (arguments.command.empty() == !arguments.has("pid")) fail_usage("give either -- COMMAND or -p PID.");
  if (arguments.has("runs") && arguments.has("precision")) fail_usage("give either --runs or --precision, not both.");
  if (arguments.has("score") && arguments.has("pid")) fail_usage("--score reads a command's output, and -p runs none.");
  if (arguments.get<std::string>("score", ".").empty()) fail_usage("--score needs a regular expression.");
  if (arguments.has("lower-is-better") && !arguments.has("score")) fail_usage("--lower-is-better needs --score.");
  if (arguments.has("window") && !arguments.has("pid")) fail_usage("--window needs -p.");
}

overhead::Plan plan_from(const Arguments& arguments) {
  using namespace values;
  check_combination(arguments);
  return {.command = arguments.command,
          .pid = given<one_process>(arguments, "pid").value_or(0),
          .window = given<duration>(arguments, "window").value_or(kSecond),
          .configurations = configurations_from(arguments),
          .rounds = given<rounds>(arguments, "runs").value_or(0),
          .precision_percent = given<precision>(arguments, "precision").value_or(1),
          .max_time = given<duration>(arguments, "max-time").value_or(arguments.has("runs") ? 0 : kDefaultMaxTime),
          .warmup_rounds = given<count_or_zero>(arguments, "warmup").value_or(1),
          .prepare = arguments.get<std::string>("prepare"),
          .score_pattern = arguments.get<std::string>("score"),
          .lower_score_is_better = arguments.has("lower-is-better"),
          .shares_arguments = arguments.has("command-lines")};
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
  print(overhead::as_text(summary));
  for (const std::string& warning : summary.warnings) say("warning: " + warning);
  if (unwritten) std::rethrow_exception(unwritten);
}

int run(const Arguments& arguments) {
  const overhead::Plan plan = plan_from(arguments);
  const auto limit = values::given<values::change>(arguments, "fail-above");
  std::vector<Output> outputs;
  for (const std::string& path : values::all_given<values::path>(arguments, "output"))
    outputs.push_back({overhead::format_for(path), OutputFile(path)});

  const overhead::Runs runs = overhead::run_rounds(plan, show_status);
  const bool enough = runs.rounds() >= overhead::kFewestRounds;
  if (runs.signal != 0)
    say(enough ? fmt::format("interrupted; reporting the {} finished rounds.", runs.rounds())
               : "interrupted before two rounds had finished, so there is nothing to report.");
  int status = 0;
  if (enough) {
    const overhead::Summary summary = overhead::summarize(plan, runs);
    report(summary, outputs);
    if (limit) status = status_after(overhead::breaches(summary, *limit));
    if (limit && status == 0 && overhead::is_saturated(summary))
      fail("--fail-above cannot judge a process with a thread that hardly sleeps. Measure it as a command.");
  }
  if (runs.error) std::rethrow_exception(runs.error);
  return runs.signal != 0 ? 128 + runs.signal : status;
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
