// Whom perf events watch, where no BPF program picks the targets out.
#pragma once

#include <linux/perf_event.h>

#include <map>
#include <span>
#include <vector>

#include "core/base/fd.h"
#include "core/base/units.h"

namespace skewless::kernel {

struct Scope {
  Pid process = 0;             // if 0, it is whatever runs on a CPU
  std::vector<Pid> threads;    // of that process, and the threads that they create
  bool with_children = false;  // and the processes
  std::vector<int> cgroups;    // if there are any, only their tasks on that CPU
};

// Call it just before starting each CPU's clock. A tick holds a thread up, and with it those on other CPUs
// that wait for it, so a tick that always came just after another CPU's would find them waiting far too often.
void keep_ticks_apart(Nanos period);

class ScopeEvents {
 public:
  // Opens an event for all of the scope on one CPU, in place of any that it has there, with its records going to
  // `buffer`. Threads that have exited get none, and nor does a CPU that is offline.
  std::span<const Fd> open(perf_event_attr event, const Scope& scope, int cpu, int buffer);
  std::vector<int> on_cpu(int cpu) const;
  std::vector<int> all() const;
  // Each begins its period anew. The events that they have passed on to new threads keep theirs.
  void set_period(int cpu, Nanos period) const;
  // The events that they have passed on to new threads follow.
  void set_enabled(bool enabled) const;

 private:
  std::map<int, std::map<Pid, std::vector<Fd>>> by_cpu_and_process_;
};

}  // namespace skewless::kernel
