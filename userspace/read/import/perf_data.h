// Reading the files of `perf record`, by converting them to recordings.
#pragma once

#include <memory>
#include <string>
#include <unordered_map>

#include "core/base/fd.h"
#include "core/recording/writer.h"
#include "read/symbols/symbolize.h"

namespace skewless::importing {

struct Options {
  std::string event;             // the one to read; empty for the first that has samples
  std::shared_ptr<Fd> kallsyms;  // from open_kallsyms(); without it, kernel frames have no names
};

// The kernel shows its addresses or not by who opens this file, so call it before giving up privileges.
std::shared_ptr<Fd> open_kallsyms();

bool is_perf_data(int fd);

// Writes a complete recording, in which only the kernel's frames and JIT code have names. What the user must know goes
// to `symbolize.warn`, and into the recording as notices. Throws, calling the file `name`, if no sample can be read.
// Gives the files that were found elsewhere than at their paths. Call it without privilege.
using FilesFoundElsewhere = std::unordered_map<recording::ModuleId, Fd>;
FilesFoundElsewhere write_recording(int fd, const std::string& name, const Options& options,
                                    const symbols::SymbolizeOptions& symbolize, const recording::Writer::Sink& sink);

// The same, symbolized, in a temporary file that has no name.
Fd convert_perf_data(int fd, const std::string& name, const Options& options, symbols::SymbolizeOptions symbolize);

}  // namespace skewless::importing
