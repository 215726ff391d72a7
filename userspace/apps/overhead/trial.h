// One run of the workload under one configuration.
#pragma once

#include <optional>

#include "apps/overhead/child.h"
#include "apps/overhead/experiment.h"
#include "apps/overhead/score.h"
#include "apps/overhead/timer.h"
#include "apps/overhead/workspace.h"

namespace skewless::overhead {

class Trials {
 public:
  // Throws if the plan's command, process or score pattern is no good.
  explicit Trials(const Plan& plan);

  // Throws Error with the cause if the run fails, or Interrupted.
  Run run(const Configuration& configuration);

 private:
  std::vector<std::string> timer_words() const;
  std::vector<std::string> record_words(const Configuration& configuration) const;
  void prepare();
  Exit run_in_prefix(const Configuration& configuration);
  Exit run_beside_recorder(const Configuration& configuration);
  Timing read_timing(const Configuration& configuration, const Exit& exit) const;
  double read_score(const ScorePattern& pattern) const;
  std::string with_output(const std::string& what, const char* output_file) const;

  const Plan& plan_;
  std::string self_;
  std::optional<ScorePattern> score_;
  HeldSignals signals_;
  Workspace workspace_;
};

}  // namespace skewless::overhead
