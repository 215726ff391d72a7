#pragma once

#include <unordered_map>

#include "read/profile/catalog.h"

namespace skewless::profile {

// Where the events of a recording's processes and threads go. Those that were filtered out are absent.
struct TaskIds {
  std::unordered_map<recording::ProcessId, ProcessId> processes;
  std::unordered_map<recording::ThreadId, ThreadId> threads;
  std::unordered_map<recording::ThreadId, TaskId> tasks;  // this has every thread
};

// Fills in the profile's processes and threads.
TaskIds add_tasks(const Catalog& catalog, const Filters& filters, Profile& profile);

}  // namespace skewless::profile
