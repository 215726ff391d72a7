// Fetching debug files from the servers in DEBUGINFOD_URLS.
#pragma once

#include "core/base/fd.h"
#include "read/symbols/symbolize.h"

namespace skewless::symbols {

bool has_debuginfod_servers();

// The debug file with this build id, from the cache or a server; `label` is for messages. Empty if none has it.
// It changes the environment, so it is for a child process alone.
Fd fetch_debug_file(const std::string& build_id, std::string_view label, const SymbolizeOptions& options);

}  // namespace skewless::symbols
