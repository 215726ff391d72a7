// What the kernel tells of the lives of tasks.
#pragma once

#include <string>
#include <variant>

#include "core/process/address_space.h"

namespace skewless::process {

struct Forked {
  Pid parent_pid;
  Pid parent_tid;
  bool was_running = false;  // perf found it in /proc, and its own mappings follow
};
struct Renamed {
  std::string name;
  bool by_exec;
};
struct Exited {};

struct TaskEvent {
  Nanos time = 0;
  Pid pid = 0;
  Pid tid = 0;
  std::variant<Forked, Renamed, Exited, Mapping> what;
};

}  // namespace skewless::process
