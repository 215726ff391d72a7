#include <doctest/doctest.h>

#include "support/shell.h"

namespace skewless::test::frames_test {
namespace {

TEST_CASE("the cold part that g++ splits off a function is sampled as that function") {
  const TempDir directory;
  spit(directory / "split.cpp", R"(
    volatile long sink;
    [[gnu::cold, gnu::noinline]] void rare() { sink = 0; }
    [[gnu::noinline]] void work(int mode) {
      if (mode > 0) { rare(); for (long i = 0; i < 100000000; ++i) sink = sink + i; rare(); }
      sink = 1;
    }
    int main(int count, char**) { work(count); })");
  must("g++ -O2 split.cpp -o split && nm split | grep -q 'work.*cold' && skewless record -o p.folded -- ./split",
       directory.path());
  const std::string stacks = slurp(directory / "p.folded");
  CHECK(holds(stacks, ";work(int) "));
  CHECK_FALSE(holds(stacks, ".cold"));
}

}  // namespace
}  // namespace skewless::test::frames_test
