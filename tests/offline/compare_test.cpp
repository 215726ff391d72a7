#include <doctest/doctest.h>

#include "support/json.h"
#include "support/shell.h"

namespace skewless::test::compare_test {
namespace {

using rapidjson::Value;

TEST_CASE("compare: a change beyond noise and a different kernel are found in version 1 results") {
  const TempDir directory;
  const std::string before = slurp(source_path("tests/fixtures/overhead-v1.json"));
  const auto replaced = [](std::string text, const std::string& old_part, const std::string& new_part) {
    return text.replace(text.find(old_part), old_part.size(), new_part);
  };
  spit(directory / "before.json", before);
  spit(directory / "after.json",
       "\xef\xbb\xbf" + replaced(replaced(before, R"("percent": 2.0, "low": 1.7, "high": 2.3)",
                                          R"("percent": 6.0, "low": 5.6, "high": 6.4)"),
                                 "6.1.0", "6.12.0"));
  const Json json = parse_json(must("skewless compare --json before.json after.json before.json", directory.path()));
  const Value& changed = json["comparisons"][0];
  const Value& wall = changed["configurations"][0]["wall"];
  // Half widths of 0.3 and 0.4 add up to 0.5, less a little for the greater degrees of freedom.
  CHECK(wall["percent"].GetDouble() == doctest::Approx(4));
  CHECK(wall["low"].GetDouble() == doctest::Approx(3.53).epsilon(0.005));
  CHECK_FALSE(changed["configurations"][0]["cpu"]["beyond_noise"].GetBool());
  REQUIRE(changed["differences"].Size() == 1);
  CHECK(std::string(changed["differences"][0]["what"].GetString()) == "kernel");
  CHECK(json["comparisons"][1]["differences"].Empty());

  CHECK(run("skewless compare before.json after.json --fail-above 3", directory.path()).status == 1);
  CHECK(run("skewless compare before.json after.json --fail-above 3.8", directory.path()).status == 0);
  CHECK(run("skewless compare after.json before.json --fail-above 0", directory.path()).status == 0);

  const auto refusal = [&](const std::string& content) {
    spit(directory / "bad.json", content);
    const Outcome outcome = run("skewless compare before.json bad.json", directory.path());
    CHECK(outcome.status == 125);
    return outcome.err;
  };
  CHECK(holds(refusal(replaced(before, R"("version": 1)", R"("version": 2)")), "format version 2"));
  CHECK(holds(refusal(replaced(before, R"("low": 1.7)", R"("low": "x")")), "\"low\""));
  CHECK(holds(refusal("{\"meta\": {}}"), "not a result"));
  CHECK(holds(refusal(std::string(1'000'000, '[')), "neither a recording nor JSON"));
}

}  // namespace
}  // namespace skewless::test::compare_test
