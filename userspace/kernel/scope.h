// Whom perf events watch, where no BPF program picks the targets out.
#pragma once

#include <linux/perf_event.h>

#include <vector>

#include "base/fd.h"
#include "base/units.h"

namespace skewless::kernel {

struct Scope {
  struct Thread {
    Pid pid;
    Pid tid;
  };
  bool is_of_threads = false;   // otherwise it is whatever runs on a CPU
  std::vector<Thread> threads;  // and the threads that they create
  bool with_children = false;   // and the processes
  int cgroup = -1;              // narrows what runs on a CPU
};

// Opens an event for all of the scope on one CPU, with its records going to `buffer`. Threads that have exited get
// none, and nor does a CPU that is offline.
std::vector<Fd> open_in_scope(perf_event_attr event, const Scope& scope, int cpu, int buffer);

// The events that they have passed on to new threads follow.
void set_enabled(const std::vector<Fd>& events, bool enabled);

}  // namespace skewless::kernel
