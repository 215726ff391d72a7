// pprof in Go's own tool.
#include <doctest/doctest.h>

#include <sstream>

#include "support/json_rows.h"
#include "support/odd_names.h"
#include "support/profiler_cli.h"
#include "support/recorded.h"
#include "support/scripted.h"

namespace skewless::test::pprof_test {
namespace {

using namespace recording;

// Self counts by function, from `go tool pprof -top`.
Counts pprof_top(const TempDir& directory, const std::string& options) {
  need("golang-go");
  std::istringstream lines(must("HOME=$PWD go tool pprof -top -symbolize=none -nodefraction=0 -sample_index=0 " +
                                    options + " p.pb.gz | sed '1,/flat%/d; s/ (\\(partial-\\)\\?inline)$//'",
                                directory.path()));
  Counts counts;
  std::uint64_t flat = 0;
  for (std::string skip, name; lines >> flat >> skip >> skip >> skip >> skip >> std::ws && std::getline(lines, name);)
    if (flat > 0) counts[name] += flat;
  return counts;
}

TEST_CASE("odd names stay text in pprof") {
  ScriptedRecording script;
  Counts expected;
  ThreadId thread = 1;
  for (const OddName& name : odd_names()) {
    script.add(Thread{.id = ++thread, .process = 1, .tid = 101, .name = name.raw});
    script.samples(3, {.thread = thread, .stack = script.stack({name.raw})});
    expected[name.shown] = 3;
  }
  const TempDir directory;
  script.save(directory / "p.skl");
  must("skewless export p.skl -o p.pb.gz", directory.path());
  CHECK(pprof_top(directory, "") == expected);
}

TEST_CASE("pprof has counts, CPU time, mappings, lines, inlines and thread labels") {
  ScriptedRecording script;
  script.add(Thread{.id = 2, .process = 1, .tid = 101, .name = "worker"});
  script.samples(5, {.stack = script.stack({"main"})});
  script.samples(7, {.thread = 2, .stack = script.push(0, 1, 0x40)});
  script.add(Name{1, 0x40, SymbolStatus::named, {{"outer", "a.c", 3}, {"inlined", "a.h", 9}}});
  const TempDir directory;
  script.save(directory / "p.skl");
  must("skewless export p.skl -o p.pb.gz", directory.path());
  CHECK(pprof_top(directory, "-tagfocus=thread=worker") == Counts{{"inlined", 7}});
  const std::string raw = must("HOME=$PWD go tool pprof -raw p.pb.gz | tr -s ' \n' ' '", directory.path());
  for (const char* part : {"samples/count cpu/nanoseconds", " 7 7000000: ", "0x40 M=1 inlined a.h:9", "outer a.c:3",
                           "/nowhere/app 0123456789abcdef"})
    CHECK_MESSAGE(raw.find(part) != std::string::npos, raw);
}

TEST_CASE("pprof, profiler-cli and report agree on a real recording") {
  const TempDir directory;
  const Recorded recorded = record(directory, "-o p.pb.gz -o p.json -- shares 1");
  const Counts self = counts_by(recorded.report["functions"], "name", "self");
  REQUIRE(recorded.samples("recorded") > 500);
  CHECK(pprof_top(directory, "") == self);
  const Json functions = ProfilerCli(directory / "p.json").ask("thread functions --limit 0");
  CHECK(counts_by(functions["functions"], "name", "selfSamples") == self);
}

}  // namespace
}  // namespace skewless::test::pprof_test
