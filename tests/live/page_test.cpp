#include <doctest/doctest.h>

#include "support/page.h"
#include "support/recorded.h"

namespace skewless::test::page_test {
namespace {

TEST_CASE("report, the page, the picture and speedscope agree on a real recording") {
  const TempDir directory;
  const Recorded recorded = record(directory, "-o p.html -o p.svg -o p.speedscope.json -- shares 1");
  REQUIRE(recorded.samples("recorded") > 300);
  must("skewless report --json profile.skl >report.json", directory.path());
  must("skewless report --json --from 0.2 --to 0.55 profile.skl >part.json", directory.path());
  check_speedscope_schema(directory, "p.speedscope.json");
  check_in_chromium(directory, "agreement.mjs");
}

}  // namespace
}  // namespace skewless::test::page_test
