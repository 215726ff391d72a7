// The Gecko export of a real recording, as Mozilla's own reader sees it.
#include <doctest/doctest.h>

#include "support/json_rows.h"
#include "support/profiler_cli.h"
#include "support/recorded.h"

namespace skewless::test::gecko_test {
namespace {

TEST_CASE("profiler-cli finds the threads, counts and functions that report gives") {
  const TempDir directory;
  const Recorded recorded =
      record(directory, "-o p.json.gz -- sh -c 'shares 0.3 & head -c 2M /dev/urandom | xz -T2 -0 | wc; wait'");
  const ProfilerCli cli(directory / "p.json.gz");
  REQUIRE(recorded.samples("recorded") > 200);

  const Json list = cli.ask("thread list --limit 0");
  Counts samples, reported;
  std::string all;
  for (const auto& thread : list["threads"].GetArray()) {
    const std::string handle = thread["threadHandle"].GetString();
    const int tid = thread["tid"].IsString() ? std::stoi(thread["tid"].GetString()) : thread["tid"].GetInt();
    const char* name = thread[text(thread["name"]) == "GeckoMain" ? "processName" : "name"].GetString();
    if (const std::uint64_t count = cli.ask("thread info --thread " + handle)["sampleCount"].GetUint64(); count > 0)
      samples[fmt::format("{} {}", name, tid)] += count;
    all += (all.empty() ? "" : ",") + handle;
  }
  for (const auto& thread : recorded.report["threads"].GetArray())
    reported[fmt::format("{} {}", thread["name"].GetString(), thread["tid"].GetInt())] += thread["samples"].GetUint64();
  CHECK(samples == reported);

  const Json functions = cli.ask("thread functions --limit 0 --thread " + all);
  CHECK(counts_by(functions["functions"], "name", "selfSamples") ==
        counts_by(recorded.report["functions"], "name", "self"));
  CHECK(counts_by(functions["functions"], "name", "totalSamples") ==
        counts_by(recorded.report["functions"], "name", "total"));
  CHECK(counts_by(functions["functions"], "name", "totalSamples")["sixty"] > 100);
}

}  // namespace
}  // namespace skewless::test::gecko_test
