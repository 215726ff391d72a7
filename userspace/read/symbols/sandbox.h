// What a process gives up before it parses a file that any user may have made.
#pragma once

#include <string>

namespace skewless::symbols {

// For a new child with one thread. It becomes nobody if it can, loses every capability, and may then only compute and
// use the descriptors that it has or is sent: it opens nothing, starts nothing, and reaches no network or process.
// Gives why the system calls could not be filtered, or nothing. Throws if that would leave it root.
std::string enter_sandbox();

}  // namespace skewless::symbols
