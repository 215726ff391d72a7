// The suspended tasks of asyncio. bpf/runtimes/python/tasks.h reads their frames.
#pragma once

#include "capture/features/tasks/scheduler.h"
#include "core/scripts/interpreter.h"

namespace skewless::capture::tasks {

// `module` is what kPython.inspect_module gave. Null for a version whose tasks cannot be read.
std::unique_ptr<Scheduler> attach_to_asyncio(const runtimes::InterpreterBuild& build, Address bias,
                                             const runtimes::ProcessWords& module, Memory memory);

}  // namespace skewless::capture::tasks
