#include <doctest/doctest.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <set>

#include "capture/kernel/interrupt_cost.h"
#include "support/json.h"
#include "support/shell.h"

namespace skewless::test::overhead_test {
namespace {

using rapidjson::Value;

Json measure(const TempDir& directory, const std::string& arguments, const std::string& prefix = "") {
  must(fmt::format("{} skewless overhead --warmup 0 -o result.json {}", prefix, arguments), directory.path());
  return parse_json(slurp(directory / "result.json"));
}

bool covers(const Value& interval, double percent) {
  return interval["low"].GetDouble() <= percent && percent <= interval["high"].GetDouble();
}

TEST_CASE("overhead: env is not told from noise, and a known 20% is found within its interval" *
          doctest::test_suite("alone")) {
  const TempDir directory;
  // The workload's own start does not grow with its work, which shows on a quiet machine.
  const Json start = measure(directory, "--runs 10 --against env -- fixed_work 0");
  // A 95% interval is wrong one time in twenty, so each claim has five attempts.
  bool env_is_noise = false;
  bool twenty_is_found = false;
  for (int attempt = 0; attempt < 5 && !(env_is_noise && twenty_is_found); ++attempt) {
    const Json result = measure(directory, "--runs 10 --against env --against 'env WORK_PERCENT=120' -- fixed_work 80");
    const Value& env = result["configurations"][1];
    const Value& slower = result["configurations"][2];
    CHECK(std::string(env["name"].GetString()) == "env");
    CHECK(env["score"].IsNull());
    env_is_noise |= covers(env["wall"], 0) && covers(env["cpu"], 0);
    const auto twenty = [&](const char* time) {
      return 20 * (1 - start["baseline"]["median"][time].GetDouble() / result["baseline"]["median"][time].GetDouble());
    };
    twenty_is_found |= covers(slower["wall"], twenty("wall_seconds")) && covers(slower["cpu"], twenty("cpu_seconds")) &&
                       !covers(slower["cpu"], 0);

    std::set<int> baseline_positions;
    for (const Value& each : result["baseline"]["runs"].GetArray())
      baseline_positions.insert(each["position"].GetInt());
    CHECK(baseline_positions.size() > 1);
  }
  CHECK(env_is_noise);
  CHECK(twenty_is_found);
}

TEST_CASE("overhead: a prefix's own start, finish and CPU time stand beside the workload's") {
  const TempDir directory;
  spit(directory / "slow", "shares 0.2; \"$@\" <&- >&- 2>&-; sleep 0.3");
  // The orphan's time counts as the command's; the command ends when it does.
  const Json result =
      measure(directory, "--runs 2 --against 'sh slow' -- sh -c '( (shares 0.05; echo) & ) | cat; sleep 0.1'");
  const Value& slow = result["configurations"][1];
  for (const Value& each : slow["runs"].GetArray()) {
    CHECK(each["start_ms"].GetDouble() >= 200);
    CHECK(each["finish_ms"].GetDouble() >= 300);
    CHECK(each["profiler_cpu_ms"].GetDouble() >= 200);
    CHECK(each["cpu_seconds"].GetDouble() >= 0.05);
    CHECK(each["cpu_seconds"].GetDouble() < 0.15);
  }
  const Value& own = result["configurations"][0];
  CHECK(own["runs"][0]["samples"].GetInt() > 10);
  CHECK(own["profiler"]["memory_bytes"].GetInt64() > 1'000'000);
}

TEST_CASE("overhead: a score is worse in the direction given, and every format keeps a name as text") {
  const TempDir directory;
  const std::string arguments =
      R"(--runs 2 --score 'score (\d+)' --against 'env S=80 "T=<b>|&"' -- sh -c 'echo score ${S:-100}')";
  const Outcome outcome =
      run("skewless overhead --warmup 0 --fail-above 19 -o r.json -o r.CSV -o r.md -o r.svg " + arguments,
          directory.path());
  CHECK(outcome.status == 1);
  CHECK(holds(outcome.err, "score is worse by +20.00%"));
  CHECK(holds(slurp(directory / "r.md"), R"(| env S=80 "T=\<b\>\|\&" |)"));
  need("python3");
  CHECK(must(R"py(/usr/bin/python3 -c "
import csv, xml.etree.ElementTree as xml
row = list(csv.DictReader(open('r.CSV')))[1]
print(row['name'], row['score_percent'], row['name'] in xml.parse('r.svg').getroot().itertext())")py",
             directory.path()) == "env S=80 \"T=<b>|&\" 20.0000 True\n");
  const Json lower = measure(directory, "--lower-is-better " + arguments);
  CHECK(lower["configurations"][1]["score"]["percent"].GetDouble() == doctest::Approx(-20));
}

TEST_CASE("overhead: under sudo every run and its preparation are the user's, and so is the result") {
  const TempDir directory;
  measure(directory, "--runs 2 --against 'env -i' --prepare 'id -u >>users' -- sh -c 'id -u >>users'",
          "SUDO_UID=65534 SUDO_GID=65534");
  CHECK(must("uniq -c users | xargs; stat -c %u result.json", directory.path()) == "12 65534\n65534\n");
}

TEST_CASE("overhead: a failed run stops it with the cause") {
  const TempDir directory;
  const auto failure = [&](const std::string& arguments, int status, const std::string& cause) {
    const Outcome outcome = run("TMPDIR=$PWD skewless overhead -o r.json " + arguments, directory.path());
    INFO(arguments << "\n" << outcome.err);
    CHECK(outcome.status == status);
    CHECK(holds(outcome.err, cause));
    CHECK(std::filesystem::is_empty(directory.path()));
  };
  failure("-- sh -c 'echo out of cheese >&2; exit 3'", 125, "exit status 3");
  failure("-- sh -c 'echo out of cheese >&2; exit 3'", 125, "out of cheese");
  failure("-- no-such-program", 127, "not found");
  failure("--against no-such-profiler -- true", 125, "no-such-profiler: not found");
  failure("--against true -- true", 125, "did not run the command");
  failure("--prepare false -- true", 125, "--prepare failed");
  failure("--score 'x(.)' -- true", 125, "matches nothing");
  failure("-p 4194305", 125, "no process");
  failure("--score '(' -- true", 2, "not a regular expression");
  failure("--runs 1 -- true", 2, "--runs: '1' is not a whole number from 2");
  failure("-F 99, -- true", 2, "'' is not a frequency");
  failure("-o r.txt -- true", 2, ".json");
}

TEST_CASE("overhead: Ctrl-C ends the present run and reports the finished rounds") {
  const TempDir directory;
  spit(directory / "work", "echo >>runs; [ $(wc -l <runs) -le 6 ] || { echo $$ >pid; mv pid stuck; exec sleep 600; }");
  Background overhead("exec skewless overhead --runs 50 --warmup 0 -o r.json -- sh work", directory.path());
  wait_until([&] { return std::filesystem::exists(directory / "stuck"); });
  overhead.signal(SIGINT);
  const Outcome outcome = overhead.wait();
  CHECK(outcome.status == 130);
  CHECK(holds(outcome.out, "3 rounds"));
  CHECK(parse_json(slurp(directory / "r.json"))["configurations"][0]["runs"].Size() == 3);
  CHECK_FALSE(holds(slurp(fmt::format("/proc/{}/stat", std::stoi(slurp(directory / "stuck")))), "(sleep) S"));
}

TEST_CASE("overhead: -p reports a running process's CPU use with and without sampling") {
  const TempDir directory;
  const Background busy("exec shares 600");
  const Json result = measure(directory, fmt::format("--runs 2 --window 0.2 --unwind leaf,auto -p {}", busy.pid()));
  REQUIRE(result["configurations"].Size() == 2);
  CHECK(result["baseline"]["median"]["cpu_use_percent"].GetDouble() > 2);
  CHECK(result["baseline"]["median"]["cpu_use_percent"].GetDouble() < 105);
  for (const Value& each : result["configurations"].GetArray()) {
    CHECK(each["wall"].IsNull());
    CHECK(each["cpu"]["percent"].IsNumber());
    CHECK(each["runs"][0]["samples"].GetInt() > 0);
  }

  const Outcome judged = run(fmt::format("skewless overhead --runs 2 --window 0.3 --fail-above 500 -p {}", busy.pid()));
  CHECK(judged.status == 125);
  CHECK(holds(judged.err, "cannot judge a process with a thread that hardly sleeps"));

  const Background idle("exec sleep 600");
  const Json still = measure(directory, fmt::format("--runs 2 --window 0.05 -p {}", idle.pid()), "sleep 0.3;");
  CHECK(still["configurations"][0]["median"]["cpu_use_percent"].GetDouble() < 0.1);
}

TEST_CASE("compare: recordings give their estimates, and fresh results are read back") {
  const TempDir directory;
  must("skewless record -F 499 -o slow.skl -- shares 0.2 && skewless record -F 4999 -o fast.skl -- shares 0.2",
       directory.path());
  const std::string text = must("skewless compare slow.skl fast.skl", directory.path());
  CHECK(holds(text, "estimate"));
  CHECK(holds(text, "499 -> 4999"));
  CHECK(holds(text, "): worse"));
  measure(directory, "--runs 2 -- true");
  CHECK(holds(must("skewless compare result.json result.json", directory.path()), "not distinguishable from noise"));
}

TEST_CASE("the cost of an interrupt can be measured, and the thread may run anywhere afterwards") {
  cpu_set_t before{};
  cpu_set_t after{};
  sched_getaffinity(0, sizeof before, &before);
  Nanos cost = 0;
  wait_until([&] { return (cost = kernel::measure_interrupt_cost(997, -1)) != 0; });
  CHECK(cost > 200);
  CHECK(cost < 200 * kMicrosecond);
  sched_getaffinity(0, sizeof after, &after);
  CHECK(CPU_EQUAL(&before, &after));
}

}  // namespace
}  // namespace skewless::test::overhead_test
