#include <doctest/doctest.h>

#include "support/pprof.h"
#include "support/profiler_cli.h"
#include "support/recorded.h"

namespace skewless::test::pprof_test {
namespace {

TEST_CASE("pprof, profiler-cli and report agree on a real recording") {
  const TempDir directory;
  const Recorded recorded = record(directory, "-o p.pb.gz -o p.json -- shares 1");
  const Counts self = counts_by(recorded.report["functions"], "name", "self");
  REQUIRE(recorded.samples("recorded") > 500);
  const auto by_name = [](const Counts& counts) {
    Counts sums;
    for (const auto& [name, count] : counts) sums[without_place(name)] += count;
    return sums;
  };
  CHECK(by_name(pprof_top(directory, "")) == self);
  const Json functions = ProfilerCli(directory / "p.json").ask("thread functions --limit 0");
  CHECK(by_name(counts_by(functions["functions"], "name", "selfSamples")) == self);
}

}  // namespace
}  // namespace skewless::test::pprof_test
