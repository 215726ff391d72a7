// Reading pprof's format with Go's own tool.
#pragma once

#include <sstream>

#include "support/json_rows.h"
#include "support/shell.h"

namespace skewless::test {

// Self values by function, from `go tool pprof -top`. Bytes are exact with the option -unit=B.
inline Counts pprof_top(const TempDir& directory, const std::string& options, const std::string& sample_type = "0") {
  need("golang-go");
  std::istringstream lines(
      must("HOME=$PWD go tool pprof -top -symbolize=none -nodefraction=0 -sample_index=" + sample_type + " " + options +
               " p.pb.gz | sed '1,/flat%/d; s/^\\( *[0-9]*\\)B /\\1 /; s/ (\\(partial-\\)\\?inline)$//'",
           directory.path()));
  Counts counts;
  std::uint64_t flat = 0;
  for (std::string skip, name; lines >> flat >> skip >> skip >> skip >> skip >> std::ws && std::getline(lines, name);)
    if (flat > 0) counts[name] += flat;
  return counts;
}

}  // namespace skewless::test
