// Naming the programs whose allocations the library of --heap does not see, and handing them to probes.
#pragma once

#include "capture/features/heap/probed_heaps.h"

namespace skewless::capture {

// Takes what the library itself has found. `change` is a skl_heap_change.
using ReportFinding = std::function<void(const process::Process& process, std::uint64_t change)>;

ReportFinding add_blind_spots(const BpfParts& parts, ProbedHeaps& probed);

}  // namespace skewless::capture
