// The tasks of Python 3.14's asyncio, by the offsets that it publishes for debuggers.
#pragma once

#include "capture/features/tasks/scheduler.h"

namespace skewless::capture::tasks {

// The addresses are those of the sections .PyRuntime and .AsyncioDebug. Null for another version.
std::unique_ptr<Scheduler> attach_to_asyncio(Address runtime, Address asyncio, Memory memory);

}  // namespace skewless::capture::tasks
