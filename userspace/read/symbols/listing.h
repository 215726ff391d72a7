// The instructions of the functions that were sampled in a file, each with its place in the source.
#pragma once

#include <span>

#include "core/elf/elf_file.h"
#include "read/symbols/disassembler.h"
#include "read/symbols/symbolize.h"

namespace skewless::symbols {

struct FunctionCode {
  ElfAddress start = 0;
  FileOffset offset = 0;
  std::string_view bytes;  // never empty
};

// Every function, or piece of one, that holds one of the `offsets`; in order of address.
std::vector<FunctionCode> functions_holding(const elf::ElfFile& file, std::span<const FileOffset> offsets);

struct ListedInstruction : Instruction {
  FileOffset offset = 0;
  std::vector<recording::SourceFrame> functions;  // as in recording::Name
  std::string callee;                             // the function at `target`, if that lies outside this one
};

// The instructions of those functions. Nothing if the file that ran cannot be found. Call it without privilege.
std::optional<std::vector<ListedInstruction>> list_instructions(const recording::Module& module,
                                                                std::span<const FileOffset> offsets,
                                                                const SymbolizeOptions& options);

}  // namespace skewless::symbols
