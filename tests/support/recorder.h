// A `skewless record` that runs beside a test.
#pragma once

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

// Returns once the process has used this much more CPU time, however busy the machine is.
inline void let_run(Pid pid, double cpu_seconds) {
  clockid_t clock{};
  if (clock_getcpuclockid(pid, &clock) != 0) throw std::runtime_error("the process is gone");
  const Nanos end = read_clock(clock) + from_seconds(cpu_seconds);
  wait_until([&] { return read_clock(clock) >= end; });
}

}  // namespace skewless::test
