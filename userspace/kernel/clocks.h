// The CPU clocks whose ticks run our BPF program.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "base/fd.h"
#include "base/units.h"

namespace skewless::kernel {

// They tick until this is destroyed, and no tick is under way once it has been.
class Clocks {
 public:
  Clocks(int program, Nanos period) : program_(program), period_(period) {}
  Clocks(const Clocks&) = delete;
  ~Clocks();

  // A clock that ticks whatever the CPU runs. If the kernel throttles it, the record of that goes to `buffer`.
  void add_cpu(int cpu, int buffer);
  // Does nothing for a CPU that has no clock.
  void set_period(int cpu, Nanos period);
  // A clock that ticks while this thread runs on `cpu`, or on any if that is -1. The threads and processes that it
  // creates get their own.
  void add_thread(Pid tid, int cpu);

 private:
  int start(Fd event);

  int program_;
  Nanos period_;
  std::vector<Fd> events_;
  std::map<int, int> event_of_cpu_;
};

}  // namespace skewless::kernel
