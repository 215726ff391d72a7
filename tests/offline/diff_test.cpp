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
  script.save(path);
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

TEST_CASE("diff --fail-above fails a function that is 20% slower, and passes identical pairs") {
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
  save_noisy(directory / "b.skl", random, 1.2);
  const Outcome slower = gate("2%");
  CHECK(slower.status == 1);
  CHECK(holds(slower.err, "f2 is more than 2% slower"));
  CHECK(gate("25").status == 0);
  CHECK(run("skewless diff b.skl a.skl --fail-above 2", directory.path()).status == 0);
  CHECK(run("skewless diff a.skl b.skl --fail-above 2 --pid 7", directory.path()).status == 125);
  CHECK(holds(must("skewless diff --help | tr -s ' \\n' ' '"), "skewless compare"));
  CHECK(holds(must("skewless compare --help | tr -s ' \\n' ' '"), "skewless diff"));
}

TEST_CASE("diff --by total finds a caller that got slower through many callees, and the gate judges the whole") {
  const TempDir directory;
  for (const int each : {20, 26}) {
    ScriptedRecording script;
    for (int callee = 0; callee < 100; ++callee)
      script.samples(each, {.stack = script.stack({"main", "render", "render", fmt::format("draw{}", callee)})});
    script.samples(2000, {.stack = script.stack({"main", "other"})});
    script.save(directory / (each == 20 ? "a.skl" : "b.skl"));
  }
  CHECK(changes(directory)["changes"].Empty());
  const auto gate = [&](const char* options) {
    return run(fmt::format("skewless diff a.skl b.skl --json {}", options), directory.path());
  };
  CHECK(gate("--fail-above 15").status == 0);
  CHECK(parse_json(gate("--fail-above 5").out)["gate"]["whole_is_slower"].GetBool());
  const Outcome by_total = gate("--fail-above 15 --by total");
  CHECK(by_total.status == 1);
  const Json json = parse_json(by_total.out);
  CHECK(row_with(json["changes"], "name", "render")["after"].GetDouble() == Approx(2.6));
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
