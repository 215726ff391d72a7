// A `skewless record` that runs beside a test.
#pragma once

#include <csignal>
#include <filesystem>

#include "core/base/clock.h"
#include "support/recorded.h"

namespace skewless::test {

inline void wait_for_file(const std::string& path) {
  wait_until([&] { return std::filesystem::exists(path); });
}

// Writes profile.skl in the folder. It has begun, and takes signals, by the time that it is constructed.
class BackgroundRecord : public Background {
 public:
  BackgroundRecord(const TempDir& directory, const std::string& arguments, const std::string& prefix = "")
      : Background("exec " + record_line("--pid-file pid " + arguments, prefix), directory.path()) {
    wait_for_file(directory / "pid");
  }
};

// Records a bash line while the collector is stopped, so that it learns of the line's processes only afterwards. The
// line makes the file `done` when it has done its work, and must then stay alive.
inline Recorded record_with_collector_stopped(const TempDir& directory, const std::string& line,
                                              const std::string& done = "done") {
  const Background target("until [ -e go ]; do sleep 0.01; done; " + line, directory.path());
  BackgroundRecord recorder(directory, fmt::format("-p {}", target.pid()));
  recorder.signal(SIGSTOP);
  wait_until([&] { return holds(slurp(fmt::format("/proc/{}/status", recorder.pid())), "T (stopped)"); });
  spit(directory / "go", "");
  wait_for_file(directory / done);
  recorder.signal(SIGCONT);
  recorder.signal(SIGINT);
  const Outcome outcome = recorder.wait();
  Recorded recorded = open_recording(directory / "profile.skl");
  recorded.outcome = outcome;
  return recorded;
}

// Returns once the process has used this much more CPU time, however busy the machine is.
inline void let_run(Pid pid, double cpu_seconds) {
  clockid_t clock{};
  if (clock_getcpuclockid(pid, &clock) != 0) throw std::runtime_error("the process is gone");
  const Nanos end = read_clock(clock) + from_seconds(cpu_seconds);
  wait_until([&] { return read_clock(clock) >= end; });
}

}  // namespace skewless::test
