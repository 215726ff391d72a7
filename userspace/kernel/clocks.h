// The CPU clocks whose ticks run our BPF program.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "kernel/scope.h"

namespace skewless::kernel {

// They tick until this is destroyed, and no tick is under way once it has been.
class Clocks {
 public:
  explicit Clocks(int program) : program_(program) {}
  Clocks(const Clocks&) = delete;
  ~Clocks();

  // A clock that ticks whatever the CPU runs, in place of any that it has. If the kernel throttles it, the record of
  // that goes to `buffer`.
  void add_cpu(int cpu, int buffer, Nanos period);
  // Does nothing for a CPU that has no clock.
  void set_period(int cpu, Nanos period);
  // Likewise, clocks that tick while these threads run on `cpu`.
  void add_threads(const Scope& threads, int cpu, int buffer, Nanos period);

 private:
  int start(Fd event);

  int program_;
  std::vector<Fd> events_;
  std::map<int, int> event_of_cpu_;
};

}  // namespace skewless::kernel
