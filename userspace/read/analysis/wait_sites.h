// Waits by the place in the user's code that waited.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "read/analysis/wait_causes.h"

namespace skewless::analysis {

struct Waker {
  std::string thread;  // these are as in WaitCause
  std::string function;
  profile::SourceLine place;
  double total_ns = 0;
};

// The time of some waits, by the thread and the function that ended them.
class WakerSums {
 public:
  void add(const WaitCause& cause, double ns);
  std::vector<Waker> chief_first() const;

 private:
  std::map<std::pair<std::string, std::string>, Waker> wakers_;
};

struct WaitSite {
  profile::SourceLine place;  // the line is 0 for the kind `cpu`, which can happen anywhere in a function
  std::optional<profile::FunctionId> under;  // as in WaitCause, or a caller that tells it from other waits at its place
  WaitKind kind{};
  bool idle = false;                           // its threads had nothing to do
  bool presumed = false;                       // to be idle; see Idle
  std::vector<profile::FunctionId> callers;    // in the stack that waited longest here
  std::map<std::string, std::size_t> threads;  // how many of each name
  double count = 0;
  double blocked_ns = 0;
  double runnable_ns = 0;
  double throttled_ns = 0;  // of that, by a cgroup's CPU limit
  double for_work_ns = 0;   // that waited for the work of a thread or a device, and not for time to pass
  Nanos longest = 0;
  std::vector<Waker> wakers;  // the chief one first

  double total_ns() const { return blocked_ns + runnable_ns; }
};

// First those that others' work held up, then the rest, and last the idle ones; in each group, the longest first.
std::vector<WaitSite> wait_sites(const profile::Profile& profile);

}  // namespace skewless::analysis
