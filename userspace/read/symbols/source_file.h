// The source files that a program's debug information names.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/recording/records.h"

namespace skewless::symbols {

struct SourceFile {
  std::string path;  // where it was found
  Nanos modified_unix = 0;
  std::vector<std::string> lines;  // printable, with spaces for tabs
};

// Looks in each of `directories` for ever shorter ends of `path`, and then at `path` itself. The module chose that
// path, so it is read only if the module's user may read it.
std::optional<SourceFile> read_source(const std::string& path, const recording::Module& module,
                                      std::span<const std::string> directories);

}  // namespace skewless::symbols
