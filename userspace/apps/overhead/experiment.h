// What `skewless overhead` or `skewless gate` is asked to run, and the runs that come of it.
#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "apps/overhead/statistics.h"
#include "core/base/fd.h"
#include "core/base/units.h"
#include "core/recording/records.h"

namespace skewless::overhead {

// One way to run the workload.
struct Configuration {
  std::string name;
  std::vector<std::string> record_options;  // for one of skewless's own
  std::string prefix;                       // for another profiler: shell text that goes before the command
  std::vector<std::string> command;         // in place of the plan's
};

std::string own_configuration_name(std::uint32_t frequency, std::string_view unwind, recording::Clock clock);

struct Runs;

struct Plan {
  std::vector<std::string> command;  // or:
  Pid pid = 0;
  Nanos window = kSecond;  // how long a run watches `pid`

  Configuration baseline{.name = "baseline"};
  std::vector<Configuration> configurations;
  std::size_t rounds = 0;  // 0: until `precision_percent`
  double precision_percent = 1;
  std::function<bool(const Runs&)> is_settled;  // in place of that precision
  Nanos max_time = 0;                           // 0: no limit
  std::size_t warmup_rounds = 1;
  std::string prepare;
  std::string score_pattern;
  bool lower_score_is_better = false;
  bool shares_arguments = false;  // in the table and the plot, which are made to be shown to others
  bool keeps_recordings = false;
  bool counts_unwaited = false;  // the CPU time of children that nobody waits for, at a small cost to each switch
  // No round begins after `max_time`, even if that leaves one round, which may then be a warm-up.
  bool may_end_after_one = false;

  Stopping stopping() const { return rounds == 0 ? Stopping::at_precision : Stopping::fixed; }
};

struct Run {
  std::size_t position = 0;  // in its round, from 0
  // The workload's, measured inside the prefix.
  Nanos wall = 0;
  Nanos cpu = 0;
  std::optional<double> score;
  bool left_processes = false;
  bool is_saturated = false;
  // The prefix's own.
  Nanos start = 0;
  Nanos finish = 0;
  Nanos profiler_cpu = 0;
  std::uint64_t profiler_memory_bytes = 0;
  // What skewless's recording says of itself.
  std::optional<double> estimated_percent;
  std::uint64_t samples = 0;
  std::uint64_t samples_lost = 0;
  std::shared_ptr<const Fd> recording;  // if the plan keeps them
};

enum class Ending : std::uint8_t { runs, precision, max_time, interrupted, failed };

// Finished rounds only, so that every list has a run for each.
struct Runs {
  std::vector<Run> baseline;
  std::vector<std::vector<Run>> configurations;  // as in the plan
  Ending ending = Ending::runs;
  int signal = 0;            // that interrupted them
  std::exception_ptr error;  // of the run that failed

  std::size_t rounds() const { return baseline.size(); }
};

// A run failed because of its prefix, and not its command.
class ProfilerFailed : public Error {
  using Error::Error;
};

// Runs the workload once. Throws Error with the cause if the run fails, or Interrupted.
using RunTrial = std::function<Run(const Configuration&)>;
// Throws if the plan's command, process or score pattern is no good. Signals are held while the result lives.
RunTrial begin_trials(const Plan& plan);

// Throws only if it cannot begin: the rounds that finished before a failure are still worth reporting.
Runs run_rounds(const Plan& plan, const std::function<void(std::string_view)>& show_progress);

}  // namespace skewless::overhead
