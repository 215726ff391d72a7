// Symbolizes files in a sandboxed child process. ELF and DWARF come from any user, and may shrink under a mapping,
// crash a parser, take it over or keep it busy for ever; that must cost detail in that user's names and nothing else.
#pragma once

#include "read/symbols/symbolize_file.h"

namespace skewless::symbols {

// Calls `named` once for each job, in order.
void name_in_isolation(std::span<const SymbolizeJob> jobs, const SymbolizeOptions& options,
                       const std::function<void(std::size_t job, const FileNames&)>& named);

}  // namespace skewless::symbols
