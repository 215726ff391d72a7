// Running the baseline and every configuration in shuffled rounds.
#pragma once

#include <exception>
#include <functional>
#include <string_view>

#include "apps/overhead/experiment.h"
#include "core/base/error.h"

namespace skewless::overhead {

// A run failed because of its prefix, and not its command.
class ProfilerFailed : public Error {
  using Error::Error;
};

struct RoundsOutcome {
  Runs runs;
  int signal = 0;            // that interrupted them
  std::exception_ptr error;  // of the run that failed
};

// Throws only if it cannot begin: the rounds that finished before a failure are still worth reporting.
RoundsOutcome run_rounds(const Plan& plan, const std::function<void(std::string_view)>& show_progress);

}  // namespace skewless::overhead
