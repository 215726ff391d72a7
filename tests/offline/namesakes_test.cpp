// Functions that have one name, in every output and from one recording to the next.
#include <doctest/doctest.h>

#include "support/pprof.h"
#include "support/profiler_cli.h"
#include "support/reading.h"

namespace skewless::test::namesakes_test {
namespace {

using namespace recording;

struct Scripted {
  SourceFrame function;
  int samples = 0;
  std::uint32_t busy_line = 1;  // counted from its first
};

void save_scripts(const std::string& path, Language language, const std::vector<Scripted>& functions) {
  ScriptedRecording script;
  script.add(Module{.id = 2, .kind = ModuleKind::script, .path = "[vm]"});
  std::uint32_t id = 0;
  for (const Scripted& each : functions) {
    script.add(ScriptCode{2, ++id, language, each.function});
    const ScriptPosition position{id, each.function.line + each.busy_line};
    script.samples(each.samples, {.stack = script.push(0, 2, position.offset())});
  }
  script.save_whole_run(path);
}

// The gate's findings, as "NAME LIBRARY FILE:LINE BEFORE AFTER" in samples, a line each.
std::string slower(const TempDir& directory) {
  const Outcome outcome = run("skewless diff a.skl b.skl --json --fail-above 20", directory.path());
  INFO(outcome.err);
  const Json diff = parse_json(outcome.out);
  std::string found;
  for (const rapidjson::Value& row : diff["gate"]["slower"].GetArray())
    found += fmt::format("{} {} {}:{} {:.0f} {:.0f}\n", text(row["name"]), text(row["library"]), text(row["file"]),
                         row["line"].GetUint(), 1000 * row["before"].GetDouble(), 1000 * row["after"].GetDouble());
  CHECK(outcome.status == (found.empty() ? 0 : 1));
  return found;
}

std::string slower(Language language, const std::vector<Scripted>& before, const std::vector<Scripted>& after) {
  const TempDir directory;
  save_scripts(directory / "a.skl", language, before);
  save_scripts(directory / "b.skl", language, after);
  return slower(directory);
}

TEST_CASE("functions of one name stay apart in every output") {
  const Reading reading;
  save_scripts(reading.directory / "p.skl", Language::python,
               {{{"run", "/srv/a/job.py", 1}, 50},
                {{"run", "/srv/b/job.py", 1}, 40},
                {{"run", "/srv/main.py", 7}, 30},
                {{"<lambda>", "/srv/main.py", 2}, 20},
                {{"<lambda>", "/srv/main.py", 3}, 10},
                {{"alone", "/srv/main.py", 9}, 5}});
  const Counts expected{{"run (a/job.py)", 50},       {"run (b/job.py)", 40},       {"run (main.py)", 30},
                        {"<lambda> (main.py:2)", 20}, {"<lambda> (main.py:3)", 10}, {"alone", 5}};
  must("skewless export p.skl -o p.pb.gz -o p.json -o p.svg -o p.speedscope.json", reading.directory.path());
  CHECK(pprof_top(reading.directory, "") == expected);
  const std::string folded = reading.folded();
  const std::string report = reading.skewless("report p.skl").out;
  for (const auto& [name, samples] : expected) {
    CHECK_MESSAGE(holds(folded, fmt::format(";{} {}\n", name, samples)), folded);
    CHECK_MESSAGE(holds(report, "  " + name + "\n"), report);
    CHECK(holds(slurp(reading.directory / "p.speedscope.json"), '"' + name + '"'));
  }
  CHECK(holds(slurp(reading.directory / "p.svg"), "run (b/job.py)"));
  const Json viewed = ProfilerCli(reading.directory / "p.json").ask("thread functions --limit 0");
  CHECK(viewed["functions"].Size() == expected.size());

  const Json json = reading.report();
  const rapidjson::Value& busiest = json["functions"][0];
  CHECK(text(busiest["name"]) + " " + text(busiest["file"]) == "run /srv/a/job.py");
  CHECK(reading.folded("--focus 'run (b/job.py)'") == "app;run (b/job.py) 40\n");
  const Outcome ambiguous = reading.skewless("report p.skl --callers run");
  CHECK((ambiguous.status == 2 && holds(ambiguous.err, "run (main.py)")));
  CHECK(holds(reading.skewless("report p.skl --callers 'run (main.py)'").out, "Callers of run (main.py)"));
}

TEST_CASE("diff fails a function that is slower, although its namesake is as much faster") {
  CHECK(slower(Language::python, {{{"run", "first.py", 1}, 300}, {{"run", "second.py", 1}, 100}},
               {{{"run", "first.py", 1}, 100}, {{"run", "second.py", 1}, 300}}) == "run [vm] second.py:1 100 300\n");
  CHECK(slower(Language::javascript, {{{"(anonymous)", "a.js", 1}, 300}, {{"(anonymous)", "a.js", 2}, 100}},
               {{{"(anonymous)", "a.js", 2}, 100}, {{"(anonymous)", "a.js", 3}, 300}}) ==
        "(anonymous) [vm] a.js:3 100 300\n");
}

TEST_CASE("diff knows a function that was moved") {
  const auto arrow = [](std::uint32_t line, int samples, std::uint32_t busy_line = 1) {
    return Scripted{{"(anonymous)", "/srv/a.js", line}, samples, busy_line};
  };
  const auto slower_arrows = [](const std::vector<Scripted>& before, const std::vector<Scripted>& after) {
    return slower(Language::javascript, before, after);
  };
  CHECK(slower_arrows({arrow(10, 100), arrow(20, 900)}, {arrow(20, 100), arrow(35, 900)}) == "");
  // Each recording happened to see one rare function that the other missed.
  CHECK(slower_arrows({arrow(10, 900), arrow(20, 1)}, {arrow(5, 1), arrow(10, 900)}) == "");
  // A new one has taken the old one's line.
  CHECK(slower_arrows({arrow(10, 900, 4)}, {arrow(10, 200), arrow(13, 900, 4)}) ==
        "(anonymous) [vm] /srv/a.js:10 0 200\n");
  CHECK(slower(Language::python, {{{"run", "/v1/a/job.py", 1}, 900}, {{"run", "/v1/b/job.py", 1}, 100}},
               {{{"run", "/v2/b/job.py", 4}, 100}, {{"run", "/v2/a/job.py", 9}, 900}}) == "");
}

TEST_CASE("diff knows a Java lambda that has another number") {
  CHECK(slower(Language::java,
               {{{"App$$Lambda$14.run()"}, 200},
                {{"App$$Lambda$2/0x0000000800c01000.get()"}, 200},
                {{"App.lambda$main$0()", "App.java", 10}, 900},
                {{"App.lambda$main$1()", "App.java", 20}, 100}},
               {{{"App$$Lambda$9.run()"}, 200},
                {{"App$$Lambda/0x00007f0000a00400.get()"}, 200},
                {{"App.lambda$main$1()", "App.java", 12}, 900},
                {{"App.lambda$main$2()", "App.java", 22}, 300}}) == "App.lambda$main$2() [vm] App.java:22 100 300\n");
}

TEST_CASE("functions of one name in two libraries stay apart, also when the libraries are renamed") {
  const Reading reading;
  for (const bool after : {false, true}) {
    ScriptedRecording script;
    script.add(Module{.id = 2, .path = after ? "/nowhere/libpng.so.2" : "/nowhere/libpng.so.1"});
    script.add(Module{.id = 3, .path = after ? "/nowhere/libgif.so.8" : "/nowhere/libgif.so.7"});
    script.samples(after ? 100 : 300, {.stack = script.stack({"decode"}, 0, 2)});
    script.samples(after ? 300 : 100, {.stack = script.stack({"decode"}, 0, 3)});
    script.save(reading.directory / (after ? "b.skl" : "a.skl"));
  }
  CHECK(slower(reading.directory) == "decode libgif.so.8 :0 100 300\n");
  must("skewless export b.skl -o p.pb.gz", reading.directory.path());
  CHECK(pprof_top(reading.directory, "") == Counts{{"decode (libgif.so.8)", 300}, {"decode (libpng.so.2)", 100}});
}

}  // namespace
}  // namespace skewless::test::namesakes_test
