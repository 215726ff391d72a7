// The CPU clocks whose ticks run our BPF program.
#pragma once

#include "capture/kernel/scope.h"

namespace skewless::kernel {

// They tick until this is destroyed, and no tick is under way once it has been.
class Clocks {
 public:
  explicit Clocks(int program) : program_(program) {}
  Clocks(const Clocks&) = delete;
  ~Clocks();

  // Clocks that tick while the scope runs on `cpu`, in place of any that it has there. If the kernel throttles one, the
  // record of that goes to `buffer`.
  void add(const Scope& scope, int cpu, int buffer, Nanos period);
  // For clocks that no thread has inherited.
  void set_period(int cpu, Nanos period) const { events_.set_period(cpu, period); }

 private:
  int program_;
  ScopeEvents events_;
};

}  // namespace skewless::kernel
