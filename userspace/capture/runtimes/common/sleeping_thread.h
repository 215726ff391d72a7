// Reading the script frames of a thread that was asleep before we came, without stopping or tracing it.
#pragma once

#include <functional>

#include "core/process/process_table.h"
#include "core/scripts/interpreter.h"

namespace skewless::runtimes {

// Gives a skl_script_stack, as the ring would, after passing its skl_script_code records to `add_code`. Empty if the
// thread has not slept all the while.
std::string read_sleeping_thread(const process::Thread& thread, const InterpreterKind& kind,
                                 const skl_script_layout& layout, const skl_script_process& process,
                                 const std::function<void(std::string_view)>& add_code);

}  // namespace skewless::runtimes
