// Fetching debug files from the servers in DEBUGINFOD_URLS.
#pragma once

#include "core/base/fd.h"
#include "read/symbols/symbolize.h"

namespace skewless::symbols {

// Call it before forking, so that a server that has timed out in one child is not waited for in the next.
void prepare_debuginfod();

// The debug file with this build id, from the cache or a server; `label` is for messages. Empty if no server is set or
// none has it. It changes the environment, so it is for the symbolizer's child process alone.
Fd fetch_debug_file(const std::string& build_id, std::string_view label, const SymbolizeOptions& options);

}  // namespace skewless::symbols
