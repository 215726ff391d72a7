// Symbolizes the frames in one file: an ELF file from every source that it has, or a script from its source map.
#pragma once

#include "core/base/fd.h"
#include "core/recording/name_runs.h"
#include "read/symbols/symbolize.h"

namespace skewless::symbols {

struct SymbolizeJob {
  recording::Module module;
  HeldFile held;
  std::vector<FileOffset> offsets;  // sorted and distinct
  // For a script, whose path is then the module's: the code of each offset.
  std::vector<recording::ScriptCode> script{};
};

struct FileNames {
  recording::NameRuns runs;
  std::vector<recording::NameRuns::Id> of_offset;  // for each of a job's offsets
};

// Where a job's files are looked for, and what names one there.
enum class Place : std::uint8_t {
  held,              // the file that ran; no name
  target,            // a path in the target's root
  host,              // a path in our root, with the target's rights
  symbol_directory,  // a path that begins with one of the symbol directories
  symbol_list,       // no name; a file of the paths in those, each ended by a null
  server,            // a build id
  source_directory,  // a path that begins with one of the source directories
};
using OpenFile = std::function<Fd(Place, const std::string& name)>;

// Each step down leaves out something that a bad file can break.
enum class Detail : std::uint8_t { source, symbols, mangled_symbols };

// It maps the files and trusts libraries with them: see isolation.h. The callbacks of
// `options` must be set.
FileNames name_file(const SymbolizeJob& job, Detail detail, const SymbolizeOptions& options, const OpenFile& open);
// Without a map that fits, no frame is `named`. It too belongs in a sandbox.
FileNames name_script(const SymbolizeJob& job, const SymbolizeOptions& options, const OpenFile& open);

// "LIBRARY+0xOFFSET" for each offset, without opening anything.
FileNames placeholders(const SymbolizeJob& job);

}  // namespace skewless::symbols
