// A profile's time and heap, split in the ways that `report` shows. Counts are in periods, and the largest comes first.
#pragma once

#include <string>
#include <vector>

#include "read/analysis/call_tree.h"

namespace skewless::analysis {

struct Share {
  std::uint32_t id = 0;  // of a process or thread
  std::uint64_t periods = 0;
};
// Unless samples were filtered, it ends with the processes that have a command line or an exit status but no sample,
// less those that went on to exec.
std::vector<Share> by_process(const profile::Profile& profile);
std::vector<Share> by_thread(const profile::Profile& profile);

// For each process, whether another took its place under the same pid.
std::vector<bool> ended_by_exec(const profile::Profile& profile);

struct LibraryShare {
  std::string name;
  std::uint64_t self = 0;
};
// Waiting counts as the library "[off-cpu]".
std::vector<LibraryShare> by_library(const profile::Profile& profile);

struct LineShare {
  profile::SourceLine line;
  std::uint64_t self = 0;  // running
  std::uint64_t waiting = 0;
};
// A running sample counts if its innermost frame has a source line. A wait counts for the innermost line outside the
// C and C++ libraries, since all waits end in the same few of theirs.
std::vector<LineShare> by_line(const profile::Profile& profile);

// Where the heap's blocks were allocated.
struct HeapSite {
  std::vector<profile::FunctionId> functions;  // the first outside the allocator, then its callers
  profile::HeapTotals totals;
};

// The most bytes of that measure first, and of equals the most allocated. Growth goes by its rate. They are
// those of the managed heap if that is the measure, and else of the native one.
std::vector<HeapSite> heap_by_function(const profile::Profile& profile, profile::HeapMeasure order);
std::vector<HeapSite> heap_by_stack(const profile::Profile& profile, profile::HeapMeasure order);

}  // namespace skewless::analysis
