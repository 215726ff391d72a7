#include <doctest/doctest.h>

#include <algorithm>

#include "support/critical_path.h"
#include "support/recorder.h"

namespace skewless::test::critical_path_test {
namespace {

TEST_CASE("the critical path of a parallel build is its slow chain" * doctest::test_suite("alone")) {
  need("make");
  const TempDir directory;
  // make begins the second link only once it has begun every quick job, so the first must outlast them.
  spit(directory / "Makefile", R"(all: link $(addprefix quick,1 2 3 4 5 6 7 8 9 10 11 12)
link: compile ; sleep 0.53
compile: generate ; shares 0.52
generate: ; sleep 1.01
quick%: ; sleep 0.01
)");
  const Recorded profile = record_wakers(directory, "-- make -j2");
  const std::string shown = must("skewless report --critical-path profile.skl", directory.path());
  INFO(shown);
  Path path = read_path(directory / "profile.skl");
  for (const char* command : {"sleep 1.01", "shares 0.52", "sleep 0.53"}) {
    CHECK(path.seconds[command] > 0.5);
    CHECK(shown.find(command) != std::string::npos);
  }
  const rapidjson::Value& make = row_with(profile.report["processes"], "command", "make -j2");
  CHECK(path.end - path.start > 0.95 * (make["end"].GetDouble() - make["start"].GetDouble()));
  CHECK(shown.substr(shown.find("by function")).find("burn") != std::string::npos);
}

TEST_CASE("a thread that nobody waits for is not on the critical path") {
  for (const auto& [command, last] : {std::pair("held_up returns", "held_up"),
                                      {"held_up quits", "worker"},
                                      {"sh -c 'held_up returns; true'", "sh"}}) {
    const TempDir directory;
    record_wakers(directory, std::string("-- ") + command);
    const Json report = parse_json(must("skewless report --json --critical-path profile.skl", directory.path()));
    CHECK(text(report["critical_path_functions"][0]["function"]) == "last_job");
    CHECK(text(report["critical_path_end"]["thread"]) == last);
  }
}

TEST_CASE("the critical path goes through a lock to its holder") {
  const TempDir directory;
  record_wakers(directory, "-- held_up locks");
  const Json report = parse_json(must("skewless report --json --critical-path profile.skl", directory.path()));
  CHECK(text(report["critical_path_functions"][0]["function"]) == "rebuild_index");
  CHECK(report["critical_path_functions"][0]["seconds"].GetDouble() > 12 * 0.034);
}

TEST_CASE("a process that lives a millisecond has its command line, parent, lifetime and exit status") {
  const TempDir directory;
  const std::string long_word(20'000, 'x');
  spit(directory / "script",
       "/bin/true 'a b' s3cret; /bin/false 2; sh -c 'kill -9 $$'; /bin/true " + long_word + "; exit 0");
  const Recorded profile = record(directory, "-- sh script");
  const rapidjson::Value& processes = profile.report["processes"];
  // A child that is sampled before its exec has a row with that command too.
  const rapidjson::Value& shell = *std::ranges::min_element(
      processes.Begin(), processes.End(), {},
      [](const auto& row) { return text(row["command"]) == "sh script" ? row["start"].GetDouble() : HUGE_VAL; });
  REQUIRE(text(shell["command"]) == "sh script");
  for (const auto& [command, status] :
       {std::pair("/bin/true 'a b' s3cret", 0), {"/bin/false 2", 1}, {"sh -c 'kill -9 $$'", 137}}) {
    const rapidjson::Value& child = row_with(processes, "command", command);
    CHECK(child["parent_pid"].GetInt() == shell["pid"].GetInt());
    CHECK(child["exit_status"].GetInt() == status);
    CHECK(shell["start"].GetDouble() < child["start"].GetDouble());
    CHECK(child["start"].GetDouble() < child["end"].GetDouble());
    CHECK(child["end"].GetDouble() < shell["end"].GetDouble());
  }
  CHECK(std::ranges::count_if(processes.GetArray(),
                              [](const auto& row) { return text(row["command"]).ends_with("xxx..."); }) == 1);
}

TEST_CASE("a process that was there before the capture has its command line") {
  const Background target("exec shares 1000");
  wait_until([&] { return slurp(fmt::format("/proc/{}/comm", target.pid())) == "shares\n"; });
  const Recorded profile = record(fmt::format("-d 0.2 -p {}", target.pid()));
  CHECK(text(profile.report["processes"][0]["command"]) == "shares 1000");
}

}  // namespace
}  // namespace skewless::test::critical_path_test
