#pragma once

#include <map>
#include <optional>

#include "core/base/units.h"

namespace skewless::markers {

bool thread_is_alive(Pid pid, Pid tid);

// Turns the thread id that a program claims into ours, and refuses that of another process's thread.
class ThreadIds {
 public:
  // A thread in a nested PID namespace has shown both its ids.
  void announced(Pid pid, Pid own_tid, Pid tid);
  // `own_pid` and `own_tid` are as the program sees them.
  std::optional<Pid> find(Pid pid, Pid own_pid, Pid own_tid);
  // Forgets what was announced some seconds ago. Threads that are still alive can be found again in /proc.
  void expire(Nanos time);

 private:
  using Table = std::map<std::pair<Pid, Pid>, Pid>;
  std::optional<Pid> known(Pid pid, Pid own_tid) const;
  void read_threads(Pid pid);

  Table newer_;
  Table older_;
  Nanos rotated_ = 0;  // when `newer_` last became `older_`
  Pid last_read_ = 0;  // since expire(): claims of unknown threads must not cost a walk of /proc each
};

}  // namespace skewless::markers
