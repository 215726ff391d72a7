// One workload, built in each way that changes its unwind information.
#pragma once

#include <string>
#include <vector>

#include "support/shell.h"

namespace skewless::test {

struct Build {
  std::string name;
  std::string path;
  bool is_musl = false;
};

// Installs the linkers and musl. `source` is a C file in tests/workloads.
std::vector<Build> build_every_way(const TempDir& directory, const std::string& source);

}  // namespace skewless::test
