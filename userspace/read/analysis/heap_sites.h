// Where the heap's blocks were allocated.
#pragma once

#include <vector>

#include "read/profile/profile.h"

namespace skewless::analysis {

struct HeapSite {
  std::vector<profile::FunctionId> functions;  // the first outside the allocator, then its callers
  profile::HeapTotals totals;
};

// The most bytes of that measure first, and of equals the most allocated. Growth goes by its rate. They are
// those of the managed heap if that is the measure, and else of the native one.
std::vector<HeapSite> heap_by_function(const profile::Profile& profile, profile::HeapMeasure order);
std::vector<HeapSite> heap_by_stack(const profile::Profile& profile, profile::HeapMeasure order);

}  // namespace skewless::analysis
