// The Gecko export, as Mozilla's own reader sees it where that can tell.
#include <doctest/doctest.h>

#include <algorithm>
#include <filesystem>
#include <numeric>

#include "support/json_rows.h"
#include "support/odd_names.h"
#include "support/profiler_cli.h"
#include "support/scripted_waits.h"
#include "support/shell.h"

namespace skewless::test::gecko_test {
namespace {

using namespace recording;
using doctest::Approx;
using Numbers = std::vector<double>;
constexpr auto at = ScriptedRecording::at;

Numbers column(const rapidjson::Value& table, const char* name) {
  Numbers values;
  for (const auto& row : table["data"].GetArray()) values.push_back(row[table["schema"][name].GetUint()].GetDouble());
  return values;
}

double sum(const Numbers& values) { return std::accumulate(values.begin(), values.end(), 0.0); }

Json exported(const TempDir& directory, const std::string& options = "") {
  return parse_json(must("skewless export p.skl -o p.json " + options + " && cat p.json", directory.path()));
}

TEST_CASE("profiler-cli shows scripts, waits, markers, losses and memory, also across an exec") {
  ScriptedRecording script;
  script.add(Module{.id = 2, .kind = ModuleKind::jit, .process = 1});
  script.add(Module{.id = 3, .kind = ModuleKind::kernel});
  script.add(JitCode{2, 0, 0x100, 0x10, Language::javascript, {"render", "file:///app.js", 7}});
  script.add(JitCode{2, 0, 0x200, 0x10, Language::python, {"fib", "/app.py", 3}});
  const StackId main = script.stack({"main"});
  script.samples(10, {.stack = main});
  script.samples(20, {.stack = script.push(main, 2, 0x100)});
  script.samples(30, {.stack = script.push(main, 2, 0x200)});
  script.samples(40, {.stack = script.stack({"sys_read"}, main, 3)});
  script.samples(1, {.stack = main, .state = ThreadState::blocked, .periods = 50});
  script.add(Marker{1, MarkerPhase::begin, at(1), 0, "load", "IO", "a.txt", main});
  script.add(Marker{1, MarkerPhase::end, at(9), 0, "load"});
  script.add(Loss{LossKind::ring_full, at(20), at(25), 5});
  script.add(Pause{at(150), at(160)});
  script.add(Process{.id = 2, .pid = 100, .name = "next", .start = at(160)});
  script.add(Thread{.id = 2, .process = 2, .tid = 100, .name = "next", .start = at(160), .end = at(165)});
  script.samples(5, {.time = at(160), .thread = 2, .stack = main});
  script.add(ResidentMemory{2, at(161), 3 * kMiB});
  script.add(ResidentMemory{2, at(163), 5 * kMiB});
  const TempDir directory;
  script.save(directory / "p.skl");
  const Json raw = exported(directory);
  const ProfilerCli cli(directory / "p.json");

  const Json samples = cli.ask("thread samples --thread t-0");
  CHECK(counts_by(samples["categoryBreakdown"]["categories"], "name", "samples") ==
        Counts{{"User", 10}, {"JavaScript", 20}, {"Script", 30}, {"Kernel", 40}, {"Waiting", 50}});
  const Json threads = cli.ask("thread list");
  CHECK(threads["processCount"].GetUint64() == 2);
  CHECK(row_with(threads["threads"], "processName", "app")["cpuMs"].GetDouble() == Approx(100).epsilon(0.011));

  const Json markers = cli.ask("thread markers --thread t-0");
  const auto& load = row_with(markers["byType"], "markerName", "load");
  CHECK(load["durationStats"]["max"].GetDouble() == Approx(8));
  CHECK(load["topMarkers"][0]["hasStack"].GetBool());
  CHECK(counts_by(markers["byCategory"], "categoryName", "count")["IO"] == 1);
  for (const char* name : {"Lost: ring_full", "Sampling paused", "skewless: overhead"})
    CHECK(row_with(markers["byType"], "markerName", name)["count"].GetUint64() == 1);

  const Json counters = cli.ask("counter list");
  REQUIRE(counters["counters"].Size() == 1);
  CHECK(text(counters["counters"][0]["mainThreadHandle"]) == "t-1");
  CHECK(sum(column(raw["processes"][0]["counters"][0]["samples"], "count")) == 5 * kMiB);
  CHECK(raw["processes"][0]["threads"][0]["unregisterTime"].GetDouble() == 165);
  // The build id 01234567-89ab-cdef-206768696a6b6c6d with its first three groups reversed.
  CHECK(text(row_with(raw["libs"], "name", "app")["breakpadId"]) == "67452301AB89EFCD206768696A6B6C6D0");
}

TEST_CASE("odd names stay text, and leave a frame's kind alone") {
  ScriptedRecording script;
  script.add(Module{.id = 2, .path = "/lib/odd (copy).so"});
  script.add(Module{.id = 3, .kind = ModuleKind::jit, .process = 1});
  ThreadId thread = 1;
  for (const OddName& name : odd_names()) {
    ++thread;
    script.add(Thread{.id = thread, .process = 1, .tid = static_cast<Pid>(100 + thread), .name = name.raw});
    script.add(Marker{thread, MarkerPhase::instant, at(0), 0, name.raw, name.raw, name.raw});
    script.add(JitCode{3, 0, thread, 1, Language::javascript, {name.raw, "in " + name.raw, 1}});
    script.samples(1, {.thread = thread, .stack = script.stack({name.raw}, 0, 2)});
    script.samples(2, {.stack = script.push(0, 3, thread)});
    script.samples(1, {.stack = script.stack({name.raw}, 0, 2)});
  }
  const TempDir directory;
  script.save(directory / "p.skl");

  const Recorded recorded = open_recording(directory / "p.skl");
  CHECK(recorded.stacks.count() == 4 * odd_names().size());
  for (const FoldedStack& stack : recorded.stacks.all()) CHECK(stack.frames.size() == 1);
  for (const OddName& name : odd_names()) {
    CHECK(counts_by(recorded.report["functions"], "name", "self")[name.shown] == 4);
    CHECK(counts_by(recorded.report["threads"], "name", "samples")[name.shown] == 1);
  }
  CHECK(must("skewless report p.skl --top 0 | iconv -f UTF-8 -t UTF-8", directory.path()).find('\033') ==
        std::string::npos);

  const Json raw = exported(directory);
  CHECK(std::ranges::count_if(raw["threads"].GetArray(),
                              [](const auto& row) { return text(row["name"]) == "GeckoMain"; }) == 1);
  const Json functions = ProfilerCli(directory / "p.json").ask("thread functions --limit 0 --thread t-0");
  REQUIRE(functions["functions"].Size() == 2 * odd_names().size());
  for (const auto& function : functions["functions"].GetArray()) {
    INFO(text(function["name"]));
    const std::string library = function["library"].GetString();
    CHECK((function["selfSamples"].GetUint64() == 1 ? library == "odd [copy].so" : library.starts_with("./in ")));
  }
}

TEST_CASE("the overhead block's statistics follow from its rows") {
  ScriptedRecording script;
  script.add(Thread{.id = 2, .process = 1, .tid = 101, .name = "other"});
  const StackId stack = script.stack({"main"});
  // One thread after the other, so that the rows are not in the recording's order.
  for (int i = 0; i < 100; ++i)
    script.samples(1, {.time = at(i % 50 * 2 + i / 50) + i % 7 * kMicrosecond,
                       .thread = i < 50 ? 1U : 2U,
                       .stack = stack,
                       .walk_cost = 1600 + 16 * i,
                       .ring_cost = 16 * (i % 9)});
  script.add(CollectorCost{.time = at(40), .cpu = kMillisecond, .counters = 70'000, .expiry = 30'000});
  const TempDir directory;
  script.save(directory / "p.skl");
  const Json profile = exported(directory);
  const auto& rows = profile["profilerOverhead"]["samples"];
  const auto statistic = [&](const std::string& key) {
    return profile["profilerOverhead"]["statistics"][key].GetDouble();
  };

  std::map<std::string, Numbers> series{{"Lockings", column(rows, "locking")},
                                        {"Cleaning", column(rows, "expiredMarkerCleaning")},
                                        {"Counter", column(rows, "counters")},
                                        {"Thread", column(rows, "threads")}};
  const Numbers times = column(rows, "time");
  REQUIRE(times.size() == 100);
  CHECK(std::ranges::is_sorted(times));
  CHECK(sum(series["Thread"]) == Approx(100 * 1.6 + 4950 * 0.016));
  CHECK(sum(series["Counter"]) == Approx(70));
  CHECK(sum(series["Cleaning"]) == Approx(30));
  for (std::size_t i = 0; i < times.size(); ++i) {
    series["Overhead"].push_back(series["Lockings"][i] + series["Cleaning"][i] + series["Counter"][i] +
                                 series["Thread"][i]);
    if (i > 0) series["Interval"].push_back(times[i] - times[i - 1]);
  }
  for (const auto& [name, values] : series) {
    CHECK(statistic("min" + name) == Approx(std::ranges::min(values)));
    CHECK(statistic("max" + name) == Approx(std::ranges::max(values)));
    CHECK(statistic("mean" + name) == Approx(sum(values) / static_cast<double>(values.size())));
  }
  CHECK(statistic("samplingCount") == 100);
  CHECK(statistic("profiledDuration") == Approx(times.back() - times.front()));
  CHECK(statistic("overheadDurations") == Approx(sum(series["Overhead"])));
  CHECK(1e3 * statistic("overheadPercentage") ==
        Approx(1e3 * sum(series["Overhead"]) / (times.back() - times.front())));
}

TEST_CASE("waiting uses no CPU, and --compensate takes the cost of sampling out of the rest") {
  Capture capture = ScriptedRecording::usual_capture();
  capture.interrupt_cost = 18'400;
  ScriptedRecording script(capture);
  script.samples(1, {.stack = script.stack({"main"}), .walk_cost = 1600});
  script.samples(1, {.stack = script.stack({"main"}), .state = ThreadState::blocked, .periods = 2});
  const TempDir directory;
  script.save(directory / "p.skl");
  CHECK(column(exported(directory)["threads"][0]["samples"], "time") == Numbers{0, 1, 2});
  CHECK(column(exported(directory)["threads"][0]["samples"], "threadCPUDelta") == Numbers{1e6, 0, 0});
  CHECK(column(exported(directory, "--compensate")["threads"][0]["samples"], "threadCPUDelta") == Numbers{980e3, 0, 0});
}

TEST_CASE("days of running are refused as a Gecko profile, and a part of days of waiting is exact") {
  ScriptedRecording script;
  script.samples(1, {.stack = script.stack({"main"}), .state = ThreadState::blocked, .periods = 200'000'000});
  script.samples(1, {.stack = script.stack({"main"}), .periods = 200'000'000});
  const TempDir directory;
  script.save(directory / "p.skl");
  CHECK(run("skewless export p.skl -o p.json", directory.path()).err.find("--from") != std::string::npos);
  CHECK(exported(directory, "--from 86400 --to 86401")["threads"][0]["samples"]["data"].Size() == 1000);
}

TEST_CASE_FIXTURE(ScriptedWaits, "thousands of sleeping threads make a small profile, in which the busy one is whole") {
  constexpr ThreadId kSleepers = 3500;
  runs(1, 0, 5000, {{"work"}});
  waits(1, 5000, 15'000, {{"flush"}, {"vfs_fsync"}}, kTimer);
  for (ThreadId id = 2; id < 2 + kSleepers; ++id) {
    thread(id, "sleeper");
    waits(id, 0, 5000, {{"nap"}, {"do_nanosleep"}}, kTimer);
    waits(id, 5000, 15'000, {{"doze"}, {"do_nanosleep"}}, kTimer);
  }
  save();
  const Outcome outcome = skewless("export p.skl -o p.json.gz");
  REQUIRE(outcome.status == 0);
  CHECK(holds(outcome.err, "3500 threads that mostly waited have 1 sample in 135"));
  CHECK(std::filesystem::file_size(directory / "p.json.gz") < 5'000'000);

  const ProfilerCli cli(directory / "p.json.gz");
  const auto totals = [&](const std::string& handle) {
    return counts_by(cli.ask("thread functions --limit 0 --thread " + handle)["functions"], "name", "totalSamples");
  };
  Counts busy = totals("t-0"), sleeper = totals("t-3500");
  CHECK(busy["work"] == 5000);
  CHECK(busy["flush"] == 10'000);
  CHECK(sleeper["[off-cpu, 1 sample in 135]"] == 112);
  CHECK(sleeper["doze"] == 74);
  const Json markers = cli.ask("thread markers --thread t-3500");
  CHECK(row_with(markers["byType"], "markerName", "Wait: sleep")["durationStats"]["max"].GetDouble() == Approx(10'000));
}

TEST_CASE("more samples than are held in memory reach their threads in order") {
  ScriptedRecording script;
  script.add(Thread{.id = 2, .process = 1, .tid = 101, .name = "other"});
  const StackId stack = script.stack({"main"});
  for (int round = 0; round < 120; ++round) script.samples(1000, {.thread = round % 3 == 0 ? 1U : 2U, .stack = stack});
  const TempDir directory;
  script.save(directory / "p.skl");
  const Json profile = exported(directory);
  for (const unsigned thread : {0U, 1U}) {
    Numbers expected;
    for (int time = 0; time < 120'000; ++time)
      if ((time / 1000 % 3 == 0) == (thread == 0)) expected.push_back(time);
    CHECK(column(profile["threads"][thread]["samples"], "time") == expected);
  }
  CHECK(run("TMPDIR=/nowhere skewless export p.skl -o p.json", directory.path()).err.find("TMPDIR") !=
        std::string::npos);
}

}  // namespace
}  // namespace skewless::test::gecko_test
