// The processes of a run, and Ctrl-C.
#pragma once

#include <sys/resource.h>

#include <csignal>
#include <optional>
#include <string>
#include <vector>

#include "core/base/units.h"

namespace skewless::overhead {

// Thrown out of any wait below.
struct Interrupted {
  int signal = 0;
};

// While it lives, the signals that would end us are held for those waits to take.
class HeldSignals {
 public:
  HeldSignals();
  HeldSignals(const HeldSignals&) = delete;
  ~HeldSignals();

 private:
  sigset_t before_{};
};

struct Exit {
  int status = 0;  // as a shell gives it
  Nanos time = 0;
  Nanos cpu = 0;  // with that of the descendants that it waited for
};

// A process in a session of its own, with no input. If it has not been waited for, its whole group is ended.
class Child {
 public:
  // words[0] is a path. Both of its output streams go to `output`.
  Child(const std::vector<std::string>& words, int output);
  Child(const Child&) = delete;
  ~Child();

  Exit wait();
  std::optional<Exit> wait_for(Nanos patience);
  void signal(int number) const;

 private:
  std::optional<Exit> reap();

  Pid pid_ = 0;
};

Nanos cpu_time_in(const rusage& usage);

}  // namespace skewless::overhead
