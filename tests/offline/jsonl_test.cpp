// A row for each sample, as DuckDB reads it.
#include <doctest/doctest.h>

#include "support/fleet.h"
#include "support/odd_names.h"
#include "support/reading.h"

namespace skewless::test::jsonl_test {
namespace {

using namespace recording;

std::string with_duckdb(const TempDir& directory, const std::string& line) {
  return must(fmt::format("export HOME=$PWD PATH={}/bin:$PATH; {}", need("--conda duckdb-cli=1.5"), line),
              directory.path());
}

std::string query(const TempDir& directory, const std::string& sql, const char* style = "-list -noheader") {
  spit(directory / "query.sql", sql);
  return with_duckdb(directory, fmt::format("duckdb -bail {} <query.sql", style));
}

TEST_CASE("a row has its time, place, weight and stack, and DuckDB needs no schema for it") {
  Capture capture = ScriptedRecording::usual_capture();
  capture.host = "web1";
  capture.off_cpu = true;
  capture.labels = {{"env", "prod"}};
  Reading reading(capture);
  ScriptedRecording& script = reading.script;
  add_process(script, 2, "server", docker_cgroup('a', "shop"));
  const StackId stack = script.push(script.stack({"main"}), 1, 0x40);
  script.add(Name{1, 0x40, SymbolStatus::named, {{"outer", "a.c", 3}, {"inlined", "a.h", 9}}});
  script.samples(1, {.time = ScriptedRecording::at(1) + 2 * kMicrosecond, .thread = 2, .stack = stack, .periods = 2});
  script.samples(
      1, {.thread = 2, .stack = stack, .end = SKL_END_DEPTH_LIMIT, .state = ThreadState::preempted, .periods = 7});
  reading.save();
  must("skewless export p.skl -o samples.jsonl.gz", reading.directory.path());
  CHECK(query(reading.directory,
              "SELECT time::TIMESTAMP, host, pid, tid, process, thread, container, labels.env, event, unit FROM "
              "'samples.jsonl.gz' LIMIT 1; SELECT state, weight, complete, stack[1], stack[-2:], files[-2:], lines "
              "FROM 'samples.jsonl.gz'") ==
        "2023-11-14 22:13:20.001002|web1|102|102|server|server|shop|prod|cpu-clock|nanoseconds\n"
        "running|2000000|true|main|[outer, inlined]|[a.c, a.h]|[0, 3, 9]\n"
        "preempted|7000000|false|[incomplete: depth_limit]|[outer, inlined]|[a.c, a.h]|[0, 0, 3, 9]\n");
}

TEST_CASE_FIXTURE(Reading, "odd names stay text in rows") {
  Counts expected;
  std::uint32_t id = 1;
  for (const OddName& name : odd_names()) {
    ++id;
    add_process(script, id, name.raw, docker_cgroup("0123456789abcdef"[id % 16], name.raw));
    script.samples(3, {.thread = id, .stack = script.stack({name.raw})});
    expected[name.shown] = 3;
  }
  save();
  must("skewless export p.skl -o samples.jsonl", directory.path());
  const Json rows = parse_json(query(
      directory,
      "SELECT thread, count(*) AS n FROM 'samples.jsonl' WHERE thread = stack[1] AND thread = container GROUP BY ALL",
      "-json"));
  CHECK(counts_by(rows, "thread", "n") == expected);
}

TEST_CASE("the weights in DuckDB add up to the report's, for time, waits, events and the heap") {
  const TempDir directory;
  const std::string fixtures = source_path("tests/fixtures/v1");
  for (const std::string& reading : released_readings()) {
    INFO(reading);
    must(fmt::format("skewless export {} -o {}", reading, directory / "samples.jsonl"), fixtures);
    CHECK(std::stoull(query(directory, "SELECT sum(weight) FROM 'samples.jsonl'")) ==
          reported_weight(reading, fixtures));
  }
}

TEST_CASE("the rows of a folder keep each recording's host and labels, and add up to the folder's report") {
  const TempDir directory;
  save_two_hosts(directory);
  must("skewless export day -o samples.jsonl.gz", directory.path());
  CHECK(std::stoull(query(directory, "SELECT sum(weight) FROM 'samples.jsonl.gz'")) ==
        reported_weight("day", directory.path()));
  CHECK(query(directory,
              "SELECT host, labels.env, labels.zone, count(*) FROM 'samples.jsonl.gz' WHERE container = 'shop' GROUP "
              "BY ALL ORDER BY ALL") == "web1|north||30\nweb2||north|30\n");
}

// Each host has a second of a thread in the container shop. On web2, a minute later, it has turned slow.
void save_host(const std::string& path, bool is_slow) {
  Capture capture = ScriptedRecording::usual_capture();
  capture.host = is_slow ? "web2" : "web1";
  capture.start_unix += is_slow ? 60 * kSecond : 0;
  ScriptedRecording script(capture);
  add_process(script, 2, "server", docker_cgroup('a', "shop"));
  script.add(Name{1, 0x40, SymbolStatus::named, {{"parse", "/src/json/parse.c", 3}}});
  script.add(Name{1, 0x50, SymbolStatus::named, {{"reply", "/src/http/reply.c", 4}}});
  const StackId parse = script.push(0, 1, 0x40), reply = script.push(0, 1, 0x50);
  script.samples(100, {.thread = 2, .stack = script.stack({"malloc"}, parse)});
  script.samples(300, {.thread = 2, .stack = script.stack({"malloc"}, reply)});
  script.samples(is_slow ? 600 : 0, {.thread = 2, .stack = parse});
  script.save(path);
}

TEST_CASE("the manual's queries and its line for Parquet give what was planted") {
  const TempDir directory;
  save_host(directory / "1.skl", false);
  save_host(directory / "2.skl", true);
  must("skewless export . -o samples.jsonl", directory.path());
  const std::string page = source_path("docs/reference/samples.md");
  const std::string sql = must("sed -n '/^```sql/,/^```$/p' " + page + " | grep -v '^```'");
  CHECK(query(directory, sql) ==
        "2023-11-14 22:14:20|server|server|102|1.0\n"
        "2023-11-14 22:13:00|shop|25.0\n2023-11-14 22:14:00|shop|70.0\n"
        "reply|0.6\n"
        "/src/json|0.8\n/src/http|0.6\n"
        "web1|malloc|100.0|57.1\nweb2|parse|60.0|42.9\nweb2|malloc|40.0|57.1\n");
  with_duckdb(directory, must("grep '^    duckdb ' " + page));
  CHECK(query(directory, "SELECT sum(weight), max(stack[-1]), max(minute(time)) FROM 'samples.parquet'") ==
        "1400000000|parse|14\n");
}

}  // namespace
}  // namespace skewless::test::jsonl_test
