// What a recording holds: every kind of record, from the headers below. docs/reference/recording-format.md describes
// how it is stored.
//
// `kKind` and the order in `fields()` are the format. Add kinds, and fields at the end; never renumber or reorder.
#pragma once

#include <variant>

#include "core/recording/capture_records.h"
#include "core/recording/code_records.h"
#include "core/recording/memory_records.h"
#include "core/recording/sample_records.h"
#include "core/recording/task_records.h"

namespace skewless::recording {

using Record = std::variant<Capture, Segment, Process, Thread, Module, Frame, StackNode, Sample, Name, JitCode, Marker,
                            ResidentMemory, Loss, Pause, CollectorCost, Notice, End, ScriptCode, ScriptWalks, Wait,
                            SegmentEnd, RateChange, RunTime, InterruptCost, JoinedStacks, EventCount, HeapRelease,
                            HeapBlock, HeapUse, TaskRun, TaskWait, HeapWatch, HeapClass>;

// For std::visit: Overloaded{[](const Sample&) {...}, [](const auto&) {}}.
template <typename... Handlers>
struct Overloaded : Handlers... {
  using Handlers::operator()...;
};
template <typename... Handlers>
Overloaded(Handlers...) -> Overloaded<Handlers...>;

}  // namespace skewless::recording
