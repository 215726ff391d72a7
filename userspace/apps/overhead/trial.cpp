// One run of the workload under one configuration.
#include <boost/algorithm/string/replace.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <filesystem>

#include "apps/overhead/child.h"
#include "apps/overhead/experiment.h"
#include "apps/overhead/score.h"
#include "apps/overhead/timer.h"
#include "apps/overhead/workspace.h"
#include "core/base/clock.h"
#include "core/base/command.h"
#include "core/base/text.h"
#include "read/profile/load.h"

namespace skewless::overhead {
namespace {

constexpr std::size_t kOutputSearchedForScore = 4 * kMiB;
constexpr std::size_t kOutputQuoted = 600;
// A recorder that we were killed too soon to stop ends by itself this long after its window.
constexpr Nanos kRecorderGrace = 60 * kSecond;

std::vector<std::string> joined(std::vector<std::string> words, const std::vector<std::string>& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

class Trials {
 public:
  explicit Trials(const Plan& plan) : plan_(plan), self_(std::filesystem::read_symlink("/proc/self/exe")) {
    if (!plan.score_pattern.empty()) score_.emplace(plan.score_pattern);
    if (plan.pid != 0) cpu_time_of_process(plan.pid);
    // The preparation may be what builds the command.
    else if (plan.prepare.empty() && !plan.command.empty())
      find_executable(plan.command[0], environment_for(invoking_user()), invoking_user());
  }

  Run run(const Configuration& configuration) {
    if (!plan_.prepare.empty()) prepare();
    workspace_.clear();
    const bool own = !configuration.record_options.empty();
    const Nanos launched = now();
    const Exit exit = own && plan_.pid != 0 ? run_beside_recorder(configuration) : run_in_prefix(configuration);
    const Timing timing = read_timing(configuration, exit);

    Run run{.wall = timing.end - timing.start,
            .cpu = timing.cpu,
            .left_processes = timing.left_processes,
            .is_saturated = timing.is_saturated,
            .start = timing.start - launched,
            .finish = exit.time - timing.end,
            .profiler_cpu = std::max<Nanos>(0, exit.cpu - timing.inside_cpu),
            .profiler_memory_bytes = timing.outside_memory_bytes};
    if (score_) run.score = read_score(*score_);
    if (!own) return run;
    const ActAs as_user(invoking_user());
    if (plan_.keeps_recordings) {
      run.recording = std::make_shared<Fd>(profile::open_recording(workspace_.recording()));
      return run;
    }
    const profile::Account account = profile::load_account(workspace_.recording());
    run.profiler_memory_bytes = account.overhead.collector_memory_bytes;
    run.estimated_percent = account.overhead.estimated_percent;
    run.samples = account.samples.taken;
    run.samples_lost = account.samples.lost;
    return run;
  }

 private:
  std::vector<std::string> timer_words() const {
    std::vector<std::string> words{self_, kTimerCommand, "--folder=" + workspace_.path(),
                                   fmt::format("--runner={}", getpid())};
    if (const auto& user = invoking_user())
      words = joined(words, {fmt::format("--uid={}", user->uid), fmt::format("--gid={}", user->gid)});
    if (score_) words.emplace_back("--keep-stdout");
    if (plan_.counts_unwaited) words.emplace_back("--count-unwaited");
    return words;
  }

  std::vector<std::string> record_words(const Configuration& configuration) const {
    return joined({self_, "record", "-o", workspace_.recording()}, configuration.record_options);
  }

  std::string with_output(const std::string& what, const char* output_file) const {
    const std::string said = boost::trim_copy(workspace_.tail(output_file, kOutputQuoted));
    if (said.empty()) return fmt::format("{}, and printed no error.", what);
    return fmt::format("{}. Its output ends: {}", what, boost::replace_all_copy(said, "\n", " | "));
  }

  void prepare() {
    workspace_.clear();
    // Through the timer only because that runs it as the invoking user.
    Child(joined(timer_words(), {"--", "/bin/sh", "-c", plan_.prepare}), workspace_.fd(kPrefixOutputFile)).wait();
    const auto timing = parse_timing(workspace_.tail(kTimingFile, kKiB));
    if (!timing) throw Error(with_output("--prepare could not be run", kPrefixOutputFile));
    if (timing->status != 0)
      throw Error(with_output(fmt::format("--prepare failed with exit status {}", timing->status), kStderrFile));
  }

  Exit run_in_prefix(const Configuration& configuration) {
    // The timer gives up root, in the same way for every configuration. `record` must not do so first: the user may
    // have no right to run the timer from where it lies.
    const std::string prefix = configuration.record_options.empty()
                                   ? configuration.prefix
                                   : shell_words(joined(record_words(configuration), {"--as-root", "--"}));
    const auto workload =
        plan_.pid == 0 ? joined({"--"}, configuration.command.empty() ? plan_.command : configuration.command)
                       : std::vector{fmt::format("--watch={}", plan_.pid), fmt::format("--window={}", plan_.window)};
    const auto words = joined({"/bin/sh", "-c", prefix + " \"$@\"", "sh"}, joined(timer_words(), workload));
    return Child(words, workspace_.fd(kPrefixOutputFile)).wait();
  }

  Exit run_beside_recorder(const Configuration& configuration) {
    const std::string longest = fmt::format("{}", to_seconds(plan_.window + kRecorderGrace));
    Child recorder(joined(record_words(configuration),
                          {"-p", std::to_string(plan_.pid), "--pid-file", workspace_.pid_file(), "-d", longest}),
                   workspace_.fd(kPrefixOutputFile));
    while (access(workspace_.pid_file().c_str(), F_OK) != 0)
      if (const auto early = recorder.wait_for(kMillisecond)) return *early;
    const Exit timer = run_in_prefix({});
    recorder.signal(SIGINT);
    Exit exit = recorder.wait();
    exit.cpu += timer.cpu;
    return exit;
  }

  Timing read_timing(const Configuration& configuration, const Exit& exit) const {
    const std::string lines = workspace_.tail(kTimingFile, kKiB);
    const auto timing = parse_timing(lines);
    if (timing && timing->status != 0)
      throw Error(with_output(
          fmt::format("the command failed with exit status {} under '{}'", timing->status, configuration.name),
          kStderrFile));
    if (plan_.pid != 0) cpu_time_of_process(plan_.pid);
    if (exit.status != 0)
      throw ProfilerFailed(with_output(fmt::format("'{}' failed with exit status {}", configuration.name, exit.status),
                                       kPrefixOutputFile));
    if (!timing || std::ranges::count(lines, '\n') != 1)
      fail(
          "'{}' did not run the command {}. A prefix must run the words that follow it, and wait for them, as 'env' "
          "and 'perf record --' do.",
          configuration.name, timing ? "exactly once" : "to its end");
    return *timing;
  }

  double read_score(const ScorePattern& pattern) const {
    for (const char* stream : {kStdoutFile, kStderrFile})
      if (const auto score = pattern.find_in(workspace_.tail(stream, kOutputSearchedForScore))) return *score;
    fail(
        "--score '{}' matches nothing that the command printed. It must match within a line of at most {} bytes, in "
        "the last {} MiB of stdout or stderr.",
        plan_.score_pattern, ScorePattern::kLongestLine, kOutputSearchedForScore / kMiB);
  }

  const Plan& plan_;
  std::string self_;
  std::optional<ScorePattern> score_;
  HeldSignals signals_;
  Workspace workspace_;
};

}  // namespace

RunTrial begin_trials(const Plan& plan) { return std::bind_front(&Trials::run, std::make_shared<Trials>(plan)); }

}  // namespace skewless::overhead
