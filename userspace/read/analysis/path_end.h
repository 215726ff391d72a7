// The thread in which the critical path ends, and from which it is found.
#pragma once

#include <vector>

#include "read/analysis/wait_causes.h"

namespace skewless::analysis {

enum class EndReason : std::uint8_t {
  ended_process,
  main_thread,  // its process ended, and no thread was seen to end it
  exited_last,
  chosen,       // no other thread passes the filters
  busiest,      // of the threads that --thread names
  only_worker,  // nearly all work in the user's code is its own
};
std::string_view name_of(EndReason reason);

struct PathEnd {
  profile::TaskId task = profile::kNoTask;
  Nanos time = 0;  // may lie after --to
  EndReason reason{};
};

// For each program, the thread that brought about its end; no task if it did not end. The last thread to exit is
// often another, which that one killed.
std::vector<PathEnd> program_ends(const profile::Profile& profile, const std::vector<WaitCause>& causes);

// No task if no thread passes the filters. Throws if nothing shows which of several is meant.
PathEnd path_end(const profile::Profile& profile, const std::vector<WaitCause>& causes,
                 const std::vector<PathEnd>& program_ends);

}  // namespace skewless::analysis
