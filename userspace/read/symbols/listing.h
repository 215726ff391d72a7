// The instructions of the functions that were sampled in a file, each with its place in the source.
#pragma once

#include <span>

#include "core/elf/elf_file.h"
#include "read/symbols/symbolize.h"

namespace skewless::symbols {

struct FunctionCode {
  ElfAddress start = 0;
  FileOffset offset = 0;
  std::string_view bytes;  // never empty
};

// Every function, or piece of one, that holds one of the `offsets`; in order of address.
std::vector<FunctionCode> functions_holding(const elf::ElfFile& file, std::span<const FileOffset> offsets);

struct Instruction {
  ElfAddress address = 0;
  std::uint32_t size = 0;
  std::string text;                  // in AT&T syntax on x86, as perf and objdump give it
  std::optional<ElfAddress> target;  // of a direct call or jump
};

// Machine code as text, by Capstone. They cover all of `code`: bytes that it does not know become ".byte".
// `machine` is an ELF file's. Throws if Capstone is not installed, or does not know the machine.
std::vector<Instruction> disassemble(std::string_view code, ElfAddress address, unsigned machine);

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
