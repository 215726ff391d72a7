// The sampled functions of a file, as a compiler's profile needs them: where each instruction goes and comes from.
#pragma once

#include <span>

#include "core/unwind/instruction.h"
#include "read/symbols/symbolize.h"

namespace skewless::symbols {

struct CompiledFunction {
  FileOffset start = 0;
  std::vector<unwind::Instruction> instructions;
  // For each of those.
  std::vector<std::vector<recording::SourceFrame>> places;  // as in recording::Name
  std::vector<recording::SourceFrame> callees;              // of a direct call, or a jump out of the function
};

// Whether the file at `path` is the one that ran as `module`, or a copy of it with more or fewer symbols.
bool is_file_of(const std::string& path, const recording::Module& module);

// Every function, or piece of one, that holds one of the `offsets`; in order of address. Nothing if the file that ran
// cannot be found. Call it without privilege.
std::optional<std::vector<CompiledFunction>> decode_functions(const recording::Module& module,
                                                              std::span<const FileOffset> offsets,
                                                              const SymbolizeOptions& options);

}  // namespace skewless::symbols
