#include <doctest/doctest.h>

#include <random>

#include "support/json_rows.h"
#include "support/recorded.h"
#include "support/scripted.h"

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

TEST_CASE("diff finds a real function made 20% slower, and nothing in identical runs" * doctest::test_suite("full")) {
  const TempDir directory;
  // At the same time on one CPU, so that both runs see a machine of the same speed.
  const auto compare = [&](int percent) {
    must(fmt::format("take() {{ skewless record -o $1 -- taskset -c 0 three_loops 800 $2; }}; "
                     "take a.skl 100 & take b.skl {} && wait $!",
                     percent),
         directory.path());
    return changes(directory);
  };
  CHECK(text(compare(120)["changes"][0]["name"]) == "middle");
  int quiet = 0;
  for (int pair = 0; pair < 10; ++pair) quiet += compare(100)["changes"].Empty() ? 1 : 0;
  CHECK(quiet >= 9);
}

}  // namespace
}  // namespace skewless::test::diff_test
