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

// The path of a file: URL, as Node names its modules. Anything else comes back as it is.
std::string path_of_url(std::string_view url);
std::string percent_decoded(std::string_view text);

// Ever shorter ends of `path`, in each of `directories`.
std::vector<std::string> places_under(std::span<const std::string> directories, const std::string& path);

// Looks in those places, and then at `path` itself, which may be a file: URL. The module chose that
// path, so it is read only if the module's user may read it.
std::optional<SourceFile> read_source(std::string_view path, const recording::Module& module,
                                      std::span<const std::string> directories);

}  // namespace skewless::symbols
