#include <doctest/doctest.h>

#include <random>

#include "support/reading.h"

namespace skewless::test::diff_test {
namespace {

using namespace recording;
using doctest::Approx;

Json changes(const TempDir& directory) {
  return parse_json(must("skewless diff a.skl b.skl --json", directory.path()));
}

// 200 functions with Zipf's shares of some 18,000 samples, and the noise of independent sampling.
void save_noisy(const std::string& path, std::mt19937& random, double factor_of_second = 1) {
  ScriptedRecording script;
  for (int rank = 1; rank <= 200; ++rank)
    script.samples(std::poisson_distribution(3000.0 / rank * (rank == 2 ? factor_of_second : 1))(random),
                   {.stack = script.stack({fmt::format("f{}", rank)})});
  script.save_whole_run(path);
}

TEST_CASE("diff tells a function that is 20% slower from the noise of 200 others") {
  const TempDir directory;
  std::mt19937 random(1);
  int quiet = 0;
  for (int pair = 0; pair < 20; ++pair) {
    save_noisy(directory / "a.skl", random);
    save_noisy(directory / "b.skl", random);
    quiet += changes(directory)["changes"].Empty() ? 1 : 0;
  }
  CHECK(quiet >= 18);
  save_noisy(directory / "b.skl", random, 1.2);
  CHECK(text(changes(directory)["changes"][0]["name"]) == "f2");
}

TEST_CASE("diff --fail-above fails a function that takes twice as long, and passes identical pairs") {
  const TempDir directory;
  std::mt19937 random(2);
  const auto gate = [&](const char* limit) {
    return run(fmt::format("skewless diff a.skl b.skl --fail-above {}", limit), directory.path());
  };
  int passed = 0;
  for (int pair = 0; pair < 10; ++pair) {
    save_noisy(directory / "a.skl", random);
    save_noisy(directory / "b.skl", random);
    passed += gate("0").status == 0 ? 1 : 0;
  }
  CHECK(passed >= 9);
  save_noisy(directory / "b.skl", random, 2);
  const Outcome slower = gate("2%");
  CHECK(slower.status == 1);
  CHECK(holds(slower.err, "f2 is more than 2% slower"));
  CHECK(gate("100").status == 0);
  CHECK(run("skewless diff b.skl a.skl --fail-above 2", directory.path()).status == 0);
  CHECK(run("skewless diff a.skl b.skl --fail-above 2 --pid 7", directory.path()).status == 125);
  CHECK(holds(must("skewless diff --help | tr -s ' \\n' ' '"), "skewless compare"));
  CHECK(holds(must("skewless compare --help | tr -s ' \\n' ' '"), "skewless diff"));
}

TEST_CASE("diff --by total finds a caller that got slower through many callees, and the gate judges the whole") {
  const TempDir directory;
  for (const int each : {5, 9}) {
    ScriptedRecording script;
    for (int callee = 0; callee < 400; ++callee)
      script.samples(each, {.stack = script.stack({"main", "render", "render", fmt::format("draw{}", callee)})});
    script.samples(2000, {.stack = script.stack({"main", "other"})});
    script.save_whole_run(directory / (each == 5 ? "a.skl" : "b.skl"));
  }
  CHECK(changes(directory)["changes"].Empty());
  const auto gate = [&](const char* options) {
    return run(fmt::format("skewless diff a.skl b.skl --json {}", options), directory.path());
  };
  CHECK(gate("--fail-above 15").status == 0);
  CHECK(parse_json(gate("--fail-above 0").out)["gate"]["whole_is_slower"].GetBool());
  const Outcome by_total = gate("--fail-above 15 --by total");
  CHECK(by_total.status == 1);
  const Json json = parse_json(by_total.out);
  CHECK(row_with(json["changes"], "name", "render")["after"].GetDouble() == Approx(3.6));
  CHECK(text(json["gate"]["slower"][0]["name"]) == "render");
}

TEST_CASE("diff takes a weighted sample for its time, but as evidence for only one sample") {
  const TempDir directory;
  const auto save = [&](const char* name, int samples, std::uint32_t weight) {
    ScriptedRecording script;
    script.samples(samples, {.stack = script.stack({"f"}), .periods = weight});
    script.save(directory / name);
  };
  save("a.skl", 2000, 1);
  save("b.skl", 24, 100);
  CHECK(changes(directory)["after"].GetDouble() == Approx(2.4));
  CHECK(changes(directory)["changes"].Empty());
  save("b.skl", 1200, 2);
  CHECK(changes(directory)["changes"].Size() == 1);
}

TEST_CASE("diff matches functions across rebuilds and rates, and puts the largest change first") {
  const TempDir directory;
  for (const int rate : {1, 2}) {
    Capture capture = ScriptedRecording::usual_capture();
    capture.frequency *= static_cast<unsigned>(rate);
    ScriptedRecording script(capture);
    script.add(Module{.id = 2, .path = fmt::format("/build{0}/app-v{0}", rate)});
    script.add(Module{.id = 3, .path = "/stripped.so", .build_id = std::to_string(rate)});
    script.samples(500 * rate, {.stack = script.stack({fmt::format("same.constprop.{}", rate)}, 0, 2)});
    script.samples(400 * rate, {.stack = script.push(0, 3, 0x40)});
    script.add(Name{3, 0x40, SymbolStatus::no_symbol, {{fmt::format("stripped.so+0x{}0", rate)}}});
    script.samples(rate == 1 ? 0 : 200, {.stack = script.stack({"new"})});
    script.samples(rate == 1 ? 900 : 600, {.stack = script.stack({"faster"})});
    script.save(directory / (rate == 1 ? "a.skl" : "b.skl"));
  }
  const Json json = changes(directory);
  REQUIRE(json["changes"].Size() == 2);
  CHECK(text(json["changes"][0]["name"]) == "faster");
  CHECK(json["changes"][0]["before"].GetDouble() == Approx(0.9));
  CHECK(json["changes"][0]["after"].GetDouble() == Approx(0.3));
  CHECK(text(json["changes"][1]["name"]) == "new");
}

// Runs of 1,000 samples times their speeds, as PREFIX0.skl and so on. `parse` has half of that, times `factor`.
void save_runs(const TempDir& directory, const char* prefix, const std::vector<double>& speeds, double factor,
               const char* other = "render") {
  for (std::size_t index = 0; index < speeds.size(); ++index) {
    Capture capture = ScriptedRecording::usual_capture();
    capture.start_unix += static_cast<Nanos>(index) * 60 * kSecond;
    ScriptedRecording script(capture);
    script.add(Module{.id = 2, .path = "/nowhere/app", .build_id = other});
    script.samples(static_cast<int>(500 * speeds[index] * factor), {.stack = script.stack({"main", "parse"}, 0, 2)});
    script.samples(static_cast<int>(500 * speeds[index]), {.stack = script.stack({"main", other}, 0, 2)});
    script.save_whole_run(directory / fmt::format("{}{}.skl", prefix, index));
  }
}

TEST_CASE("diff holds several recordings a side against the variation between them") {
  const TempDir directory;
  const auto judge = [&](const char* options) {
    return run(fmt::format("skewless diff --before a?.skl --after b?.skl {}", options), directory.path());
  };
  save_runs(directory, "a", {1, 1.02, 0.98, 1}, 1);
  save_runs(directory, "b", {1, 0.98, 1.02, 1, 1, 3}, 1.6, "draw");
  const Outcome slower = judge("--fail-above 5 --json -o d.html");
  CHECK_MESSAGE(slower.status == 1, slower.err);
  const Json json = parse_json(slower.out);
  CHECK(json["gate"]["percent"].GetDouble() == Approx(30.65).epsilon(0.01));
  REQUIRE(json["changes"].Size() == 1);
  CHECK(text(json["changes"][0]["name"]) == "parse");
  CHECK(json["changes"][0]["low"].GetDouble() < 0.3);
  CHECK(json["changes"][0]["high"].GetDouble() > 0.3);
  CHECK(judge("--fail-above 80").status == 0);
  const Outcome one_slow_run = judge("--fail-above 60");
  CHECK(one_slow_run.status == 3);
  CHECK_MESSAGE(holds(one_slow_run.err, "put the mean at +73.3%"), one_slow_run.err);
  CHECK(holds(judge("").out, "95% interval"));

  // These have the same mean, and far more samples than such a change needs.
  save_runs(directory, "b", {0.6, 1.4, 0.7, 1.3, 0.8, 1.2}, 1.6);
  const Outcome unclear = judge("--fail-above 5");
  CHECK(unclear.status == 3);
  CHECK(holds(unclear.err, "It would take about"));
  CHECK(judge("--after b0.skl").status == 2);
}

TEST_CASE("diff --fail-above passes a renamed function, and one run on a slower machine") {
  const TempDir directory;
  save_runs(directory, "a", {20}, 1);
  save_runs(directory, "b", {24}, 1, "draw");
  const Outcome outcome = run("skewless diff a0.skl b0.skl --fail-above 2", directory.path());
  CHECK_MESSAGE(outcome.status == 0, outcome.err);
  CHECK(holds(outcome.out, "draw, in place of render"));
}

TEST_CASE("diff does not take two functions of one build for one that was renamed") {
  const TempDir directory;
  for (const std::string name : {"compress", "encrypt"}) {
    ScriptedRecording script;
    script.add(Module{.id = 2, .path = "/nowhere/tool", .build_id = "same"});
    script.samples(500, {.stack = script.stack({"main", name}, 0, 2)});
    script.save(directory / (name + ".skl"));
  }
  CHECK(parse_json(run("skewless diff compress.skl encrypt.skl --json", directory.path()).out)["changes"].Size() == 2);
}

TEST_CASE("diff --fail-above refuses recordings that are not comparable") {
  const TempDir directory;
  save_runs(directory, "a", {1}, 1);
  const auto refusal = [&](const Capture& capture, const Record& more, bool finished = true) {
    ScriptedRecording script(capture);
    script.samples(500, {.stack = script.stack({"main", "parse"})});
    script.add(Process{.id = 1, .pid = 100, .name = "app", .end = ScriptedRecording::at(500)});
    script.add(more);
    script.save(directory / "b.skl", finished);
    CHECK(run("skewless diff a0.skl b.skl", directory.path()).status == 0);
    const Outcome outcome = run("skewless diff a0.skl b.skl --fail-above 5", directory.path());
    CHECK(outcome.status == 125);
    return outcome.err;
  };
  Capture capture = ScriptedRecording::usual_capture();
  const Nanos end = ScriptedRecording::at(500);
  CHECK(holds(refusal(capture, End{end, -1, 139}, false), "b.skl failed with exit status 139"));
  CHECK(holds(refusal(capture, Process{.id = 1, .pid = 100, .name = "app", .end = end, .exit_status = 1}), "status 1"));
  CHECK(holds(refusal(capture, Notice{}, false), "b.skl was not finished"));
  CHECK(holds(refusal(capture, Loss{LossKind::ring_full, capture.start, end, 250}), "lost 250 of 750 samples"));
  capture.user_only = true;
  CHECK(holds(refusal(capture, Notice{}), "time in the kernel"));
  capture.user_only = false;
  capture.engine = recording::Engine::perf;
  CHECK(holds(refusal(capture, ScriptWalks{end, "Python 3.11", "complete", 500}), "has script frames"));
  capture.cpu_model = "another";
  CHECK(holds(refusal(capture, Notice{}), "different CPU models"));
}

TEST_CASE("diff judges a folder as its runs, and refuses one that failed or was cut short") {
  const TempDir directory;
  must("mkdir old new", directory.path());
  Capture capture = ScriptedRecording::usual_capture();
  const auto save = [&](const std::string& name, int samples, int status = 0, bool exits = true) {
    capture.start_unix += 60 * kSecond;
    ScriptedRecording script(capture);
    script.samples(samples, {.stack = script.stack({"main"})});
    if (exits) script.add(Process{.id = 1, .pid = 100, .name = "app", .end = ScriptedRecording::at(samples)});
    script.add(End{ScriptedRecording::at(samples + 1), samples, status});
    script.save(directory / name, false);
  };
  const auto judge = [&](const std::string& sides) {
    return run("skewless diff --fail-above 5 " + sides, directory.path());
  };
  for (int index = 0; index < 4; ++index) save(fmt::format("old/{}.skl", index), 1000);
  for (int index = 0; index < 2; ++index) save(fmt::format("new/{}.skl", index), 1500);
  const Outcome slower = judge("old new");
  CHECK(slower.status == 1);
  CHECK(slower.out == judge("--before old/* --after new/*").out);

  save("new/last.skl", 100, 134);
  CHECK(holds(judge("old new").err, "cannot judge --fail-above: the command of new/last.skl failed"));
  save("new/last.skl", 100, 0, false);
  for (const char* sides : {"old new", "old/0.skl new/last.skl", "new/last.skl old/0.skl"})
    CHECK(holds(judge(sides).err, "cannot judge --fail-above: new/last.skl ends before its command did"));
  must("echo text >new/last.skl", directory.path());
  CHECK(judge("old new").status == 125);
}

TEST_CASE("diff refuses to judge stretches of a running program that differ in length") {
  const TempDir directory;
  for (const char* target : {"app", "pid 100"}) {
    Capture capture = ScriptedRecording::usual_capture();
    capture.target = target;
    for (const int samples : {1000, 2000}) {
      ScriptedRecording script(capture);
      script.samples(samples, {.stack = script.stack({"main"})});
      script.save(directory / fmt::format("{}.skl", samples));
    }
    const Outcome refused = run("skewless diff 2000.skl 1000.skl --fail-above 5", directory.path());
    CHECK(refused.status == 125);
    CHECK(holds(refused.err, "2000.skl covers 2 s of a running program and 1000.skl 1 s"));
    CHECK(run("skewless diff 2000.skl 1000.skl --fail-above 5 --to 1", directory.path()).status == 0);
  }
}

TEST_CASE("diff warns if only one recording could sample the kernel") {
  const TempDir directory;
  Capture capture = ScriptedRecording::usual_capture();
  ScriptedRecording(capture).save(directory / "a.skl");
  capture.user_only = true;
  ScriptedRecording(capture).save(directory / "b.skl");
  CHECK(holds(run("skewless diff a.skl b.skl", directory.path()).err,
              "only one of the recordings has time in the kernel"));
}

}  // namespace
}  // namespace skewless::test::diff_test
