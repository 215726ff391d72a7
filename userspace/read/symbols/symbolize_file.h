// Symbolizes the frames in one ELF file, from every source that it has.
#pragma once

#include "core/recording/name_runs.h"
#include "read/symbols/symbolize.h"

namespace skewless::symbols {

struct SymbolizeJob {
  recording::Module module;
  HeldFile held;
  std::vector<FileOffset> offsets;  // sorted and distinct
};

struct FileNames {
  recording::NameRuns runs;
  std::vector<recording::NameRuns::Id> of_offset;  // for each of a job's offsets
};

// Each step down leaves out something that a bad file can break.
enum class Detail : std::uint8_t { source, symbols, mangled_symbols };

// It maps the files and trusts libraries with them: see isolation.h. The callbacks of
// `options` must be set.
FileNames name_file(const SymbolizeJob& job, Detail detail, const SymbolizeOptions& options);

// "LIBRARY+0xOFFSET" for each offset, without opening anything.
FileNames placeholders(const SymbolizeJob& job);

}  // namespace skewless::symbols
