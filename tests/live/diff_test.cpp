#include <doctest/doctest.h>

#include "support/json_rows.h"
#include "support/shell.h"

namespace skewless::test::diff_test {
namespace {

TEST_CASE("diff finds a real function made 20% slower, and nothing in identical runs" * doctest::test_suite("full")) {
  const TempDir directory;
  // At the same time on one CPU, so that both runs see a machine of the same speed.
  const auto compare = [&](int percent) {
    must(fmt::format("take() {{ skewless record -o $1 -- taskset -c 0 three_loops 800 $2; }}; "
                     "take a.skl 100 & take b.skl {} && wait $!",
                     percent),
         directory.path());
    return parse_json(must("skewless diff a.skl b.skl --json", directory.path()));
  };
  CHECK(text(compare(120)["changes"][0]["name"]) == "middle");
  const auto gate = [&] { return run("skewless diff a.skl b.skl --fail-above 5", directory.path()).status; };
  compare(160);
  CHECK(gate() == 1);
  int quiet = 0;
  int passed = 0;
  for (int pair = 0; pair < 10; ++pair) {
    quiet += compare(100)["changes"].Empty() ? 1 : 0;
    passed += gate() == 0 ? 1 : 0;
  }
  CHECK(quiet >= 9);
  CHECK(passed >= 9);
}

}  // namespace
}  // namespace skewless::test::diff_test
