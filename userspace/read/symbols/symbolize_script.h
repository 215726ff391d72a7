// Finds the source map of one script, and applies it to the script's frames.
#pragma once

#include "read/symbols/symbolize_file.h"

namespace skewless::symbols {

// Without a map that fits, no frame is `named`. As name_file(), it belongs in a sandbox.
FileNames name_script(const SymbolizeJob& job, const SymbolizeOptions& options, const OpenFile& open);

}  // namespace skewless::symbols
