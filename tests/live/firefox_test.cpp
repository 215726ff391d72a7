#include <doctest/doctest.h>

#include <algorithm>

#include "support/profiler_cli.h"
#include "support/recorded.h"

namespace skewless::test::firefox_test {
namespace {

TEST_CASE("Firefox has complete stacks in every process, and its profile loads" * doctest::test_suite("full")) {
  need("firefox-esr");
  const TempDir directory;
  const Recorded recorded =
      record(directory, fmt::format("-F 1000 -o p.json.gz -- '{}'", source_path("tests/workloads/firefox/run")));
  REQUIRE(recorded.outcome.out.find("page took") != std::string::npos);
  MESSAGE(recorded.outcome.err);
  CHECK(recorded.samples("lost") == 0);
  CHECK(recorded.stacks.share_complete() >= 0.98);
  const Stacks scripts = recorded.stacks.through("[jit]");
  CHECK(scripts.count() > 500);
  CHECK(scripts.share_complete() >= 0.98);

  const Json list = ProfilerCli(directory / "p.json.gz").ask("thread list --limit 0");
  CHECK(list["threads"].Size() > 50);
  CHECK(std::ranges::any_of(list["threads"].GetArray(), [](const auto& thread) {
    return std::string_view(thread["processName"].GetString()).find("Content") != std::string_view::npos;
  }));
}

}  // namespace
}  // namespace skewless::test::firefox_test
