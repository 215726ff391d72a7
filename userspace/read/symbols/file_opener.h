// Opening the files that symbols may come from. The process that parses them can open none, so it asks for each.
#pragma once

#include "read/symbols/symbolize_file.h"
#include "read/symbols/worker.h"

namespace skewless::symbols {

// It takes every name for a target's choice, and parses nothing.
class FileOpener {
 public:
  explicit FileOpener(const SymbolizeOptions& options) : options_(options) {}

  // An empty Fd if there is no such file, or the job may not have it.
  Fd open(const SymbolizeJob& job, Place place, const std::string& name);

 private:
  Fd list_symbol_directories() const;
  Fd download(const SymbolizeJob& job, const std::string& build_id);

  const SymbolizeOptions& options_;
  std::optional<Worker> downloader_;
};

}  // namespace skewless::symbols
