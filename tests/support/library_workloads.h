// Building the workloads that need another project's library.
#pragma once

#include <string>

#include "support/shell.h"

namespace skewless::test {

// Each is built once in a run, and gives its path.
inline std::string build_library_workload(const std::string& source, const std::string& packages,
                                          const std::string& libraries) {
  static const TempDir directory;
  std::string program = directory / source.substr(0, source.find('.'));
  if (run("test -e " + program).status == 0) return program;
  need(packages);
  must(fmt::format("{} -O2 -fno-optimize-sibling-calls -rdynamic -Wl,-z,now -I'{}' '{}' -o {} {}",
                   source.ends_with(".c") ? "gcc" : "g++", source_path("tests/workloads"),
                   source_path("tests/workloads/libraries/" + source), program, libraries));
  return program;
}

inline std::string assembly_workload() {
  return build_library_workload("assembly.c", "libgmp-dev libssl-dev", "-lgmp -lcrypto");
}
inline std::string fiber_workload() {
  return build_library_workload("boost_fibers.cpp", "libboost-context-dev", "-lboost_context");
}
inline std::string lua_workload() { return build_library_workload("lua_host.c", "libluajit-5.1-dev", "-lluajit-5.1"); }
inline std::string lua_script() { return source_path("tests/workloads/libraries/traces.lua"); }

}  // namespace skewless::test
