// Mozilla's profiler-cli, which reads a Gecko profile with the Firefox Profiler's own code.
#pragma once

#include <optional>
#include <string>

#include "support/json.h"
#include "support/shell.h"

namespace skewless::test {

// Its daemon lives in network and PID namespaces of its own, and ends with this object.
class ProfilerCli {
 public:
  // Fails the test unless the profile, an absolute path, loads.
  explicit ProfilerCli(const std::string& profile);

  // Runs "profiler-cli ARGUMENTS --json". For example:
  //   "thread list --limit 0"                        threads[].{threadHandle,name,processName,pid,tid,cpuMs}
  //   "thread info --thread t-0"                     sampleCount, markerCount
  //   "thread functions --thread t-0 --limit 0"      functions[].{name,library,selfSamples,totalSamples}
  //   "thread markers --thread t-0"                  byType[].{markerName,count}
  //   "counter list"                                 counters[]
  // Markers whose names begin with "skewless: ", "Lost: " or "Sampling " are the profiler's own.
  Json ask(const std::string& arguments) const;

 private:
  std::string command_;
  TempDir session_;
  std::optional<Background> daemon_;
};

}  // namespace skewless::test
