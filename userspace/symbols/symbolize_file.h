// Symbolizes the frames in one ELF file, from every source that it has.
#pragma once

#include "symbols/symbolize.h"

namespace skewless::symbols {

struct SymbolizeJob {
  recording::Module module;
  HeldFile held;
  std::vector<FileOffset> offsets;  // sorted and distinct
};

// Each step down leaves out something that a bad file can break.
enum class Detail : std::uint8_t { source, symbols, mangled_symbols };

// One Name for each offset. It maps the files and trusts libraries with them: see isolation.h. The callbacks of
// `options` must be set.
std::vector<recording::Name> name_file(const SymbolizeJob& job, Detail detail, const SymbolizeOptions& options);

// "LIBRARY+0xOFFSET" for each offset, without opening anything.
std::vector<recording::Name> placeholders(const SymbolizeJob& job);

}  // namespace skewless::symbols
