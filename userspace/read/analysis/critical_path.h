// The chain of work that decided a command's wall time.
#pragma once

#include <optional>
#include <vector>

#include "read/analysis/path_end.h"

namespace skewless::analysis {

struct PathStep {
  profile::TaskId task = 0;
  Nanos start = 0;
  Nanos end = 0;
  recording::ThreadState state{};
  std::uint32_t tally = 0;  // of its wait, unless it is running
  WaitKind kind{};          // likewise
  double busy_ns = 0;       // the CPU time of all the recording's threads meanwhile

  Nanos length() const { return end - start; }
};

// Time on the path.
struct PathShare {
  Nanos first = 0;  // when it first came onto it
  Nanos running = 0;
  Nanos preempted = 0;
  Nanos blocked = 0;
  double busy_ns = 0;

  Nanos total() const { return running + preempted + blocked; }
  double busy_cpus() const { return busy_ns / static_cast<double>(total()); }
};

struct PathProgram : PathShare {
  std::uint32_t program = 0;  // the first, of several that were merged
};

struct PathFunction {
  profile::FunctionId function = 0;  // see CallSites
  std::optional<WaitKind> kind;      // none: running, by the samples
  Nanos time = 0;
};

struct PathBystander {
  profile::TaskId task = 0;
  Nanos running = 0;  // by the samples
};

struct CriticalPath {
  PathEnd end;
  std::vector<PathStep> steps;  // each begins where the one before ends
  PathShare whole;
  std::size_t inferred_exits = 0;  // that woke nobody, and are taken to have held up the parent's next fork
  Nanos unkept_waits = 0;          // of its running time, an estimate of what really went to waits that were not kept
  // Its sleeps, polls and waits for the network. They name no waker, yet may be for a thread that ran meanwhile.
  Nanos unfollowed = 0;
  std::vector<PathBystander> meanwhile;  // these three have the longest first
  std::vector<PathProgram> programs;
  std::vector<PathFunction> functions;
};

// The profile must have been loaded for it. It goes back from path_end(), which may throw. --pid and --thread choose
// that end, and remove nothing from the path; --from and --to cut it.
CriticalPath critical_path(const profile::Profile& profile);

}  // namespace skewless::analysis
