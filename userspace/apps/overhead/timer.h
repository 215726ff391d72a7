// The innermost wrapper of every run. It times the workload inside the profiler's prefix, so that no profiler's start
// and finish count as slowing it. It reports through files, since a prefix may close descriptors or change user.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/base/units.h"

namespace skewless::overhead {

// The hidden command that calls time_workload().
inline constexpr const char* kTimerCommand = "time-workload";

// The files of a run's folder. They exist, empty, before it starts.
inline constexpr const char* kTimingFile = "timing";
inline constexpr const char* kStdoutFile = "stdout";
inline constexpr const char* kStderrFile = "stderr";

struct TimerRequest {
  std::string folder;
  Pid runner = 0;  // the processes between this one and the timer are the profiler's
  bool keep_stdout = false;
  bool counts_unwaited = false;
  std::vector<std::string> command;  // or:
  Pid watched = 0;
  Nanos window = 0;
};

struct Timing {
  Nanos start = 0;
  Nanos end = 0;
  Nanos cpu = 0;         // of the command's tree, or of the watched process
  Nanos inside_cpu = 0;  // of the timer and all below it
  std::uint64_t outside_memory_bytes = 0;
  int status = 0;
  bool left_processes = false;
  bool is_saturated = false;  // a thread of the watched process hardly slept
};

// Runs the command as the invoking user, or watches the process, and writes the timing.
void time_workload(const TimerRequest& request);

std::optional<Timing> parse_timing(const std::string& text);

// A process's user plus system time, to the nanosecond. Throws if there is no such process.
Nanos cpu_time_of_process(Pid pid);

}  // namespace skewless::overhead
