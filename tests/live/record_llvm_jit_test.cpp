#include <doctest/doctest.h>

#include <algorithm>

#include "support/recorded.h"

namespace skewless::test::record_llvm_jit_test {
namespace {

TEST_CASE("samples in code from LLVM's JIT have their own source line") {
  need("clang-14 llvm-14-runtime");
  const TempDir directory;
  // The lines before the loop take more than the 64 bytes by which LLVM shifts its addresses, and the loop less.
  spit(directory / "hot.c",
       "int main(void) {\n"
       "  volatile long a = 1, b = 2, c = 3, d = 4, e = 5, f = 6, g = 7, h = 8, i = 9, j = 10, k = 11, l = 12;\n"
       "  for (volatile int n = 0; n < 150000000; ++n) {}\n"
       "  return 0;\n"
       "}\n");
  must("clang-14 -g -c -emit-llvm hot.c", directory.path());
  // Without the cache, the program ends before LLVM's own table is built.
  const Recorded profile = record(directory, "-- lli-14 -jit-kind=mcjit hot.bc", "SKEWLESS_CACHE= JITDUMPDIR=$PWD");
  const auto lines = profile.report["lines"].GetArray();
  // Loading LLVM from a cold disk can take longer than the loop.
  const auto* busiest = std::find_if(lines.begin(), lines.end(), [](const auto& line) {
    return std::string(line["file"].GetString()).ends_with("hot.c");
  });
  REQUIRE(busiest != lines.end());
  CHECK((*busiest)["line"].GetInt() == 3);
  CHECK((*busiest)["self"].GetInt() > 20);
}

}  // namespace
}  // namespace skewless::test::record_llvm_jit_test
