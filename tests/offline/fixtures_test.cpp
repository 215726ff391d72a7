// What users stored with a release opens in every later one. tests/fixtures/save makes the folders of fixtures.
#include <doctest/doctest.h>
#include <fmt/format.h>

#include <cmath>
#include <filesystem>
#include <set>
#include <sstream>

#include "support/reading.h"
#include "support/recorded.h"
#include "support/records.h"

namespace skewless::test::fixtures_test {
namespace {

using doctest::Approx;

// The folded stacks are those that the release which wrote the recording gave.
TEST_CASE_FIXTURE(Reading, "a recording of format version 1 opens whole") {
  spit(directory / "p.skl", slurp(source_path("tests/fixtures/recording-v1.skl")));
  CHECK(folded() == slurp(source_path("tests/fixtures/recording-v1.folded")));
  const Json seen = report();
  CHECK(seen["warnings"].Empty());
  CHECK(text(seen["capture"]["labels"]["env"]) == "test");
  CHECK(counts_by(seen["markers"], "name", "count") == Counts{{"done", 1}, {"round", 3}});
  CHECK(text(seen["lines"][0]["file"]) == "app.c");
}

// Fields may be added, but none may go or change.
void check_holds_fields(const rapidjson::Value& now, const rapidjson::Value& released, const std::string& path) {
  INFO(path);
  if (released.IsObject()) {
    for (const auto& field : released.GetObject()) {
      REQUIRE_MESSAGE(now.HasMember(field.name), text(field.name));
      check_holds_fields(now[field.name], field.value, path + "." + text(field.name));
    }
  } else if (path == ".warnings") {
    CHECK(now.Size() == released.Size());  // their wording may improve
  } else if (released.IsArray()) {
    REQUIRE(now.Size() == released.Size());
    for (unsigned i = 0; i < released.Size(); ++i)
      check_holds_fields(now[i], released[i], fmt::format("{}[{}]", path, i));
  } else if (released.IsNumber()) {
    CHECK(now.GetDouble() == Approx(released.GetDouble()).epsilon(1e-12));
  } else if (released.IsString()) {
    CHECK(text(now) == text(released));
  } else {
    CHECK(now.GetType() == released.GetType());
  }
}

TEST_CASE_FIXTURE(Reading, "every field of the first release's report --json keeps its value") {
  spit(directory / "p.skl", slurp(source_path("tests/fixtures/recording-v1.skl")));
  const Json released = parse_json(slurp(source_path("tests/fixtures/report-v1.json")));
  Json now = report("--tree --callers compute");
  // Lines that only waits reach are rows that the release did not have.
  while (now["lines"].Size() > released["lines"].Size()) now["lines"].PopBack();
  check_holds_fields(now, released, "");
}

TEST_CASE("the released recording's waits are listed, and it has no critical path") {
  const std::string recording = source_path("tests/fixtures/recording-v1.skl");
  const Json report = parse_json(must("skewless report --json " + recording));
  const Stacks stacks(slurp(source_path("tests/fixtures/recording-v1.folded")));
  const double slept = static_cast<double>(stacks.through("usleep").through("[blocked]").count());
  CHECK(site(report, "main", "sleep")["seconds"].GetDouble() ==
        doctest::Approx(slept / report["capture"]["frequency"].GetDouble()).epsilon(0.001));
  const Outcome refused = run("skewless report --critical-path " + recording);
  CHECK(refused.status != 0);
  CHECK(holds(refused.err, "Record again with --off-cpu"));
}

std::string sorted_lines(const std::string& text) {
  std::istringstream stream(text);
  std::multiset<std::string> lines;
  for (std::string line; std::getline(stream, line);) lines.insert(line);
  return fmt::format("{}", fmt::join(lines, "\n"));
}

// Version 1 wrote functions of one name alike. These are all that its recordings have.
std::string without_places(std::string folded) {
  for (const std::string_view place :
       {" (ManagementFactory.java:924)", " (ManagementFactory.java:927)", " (app.js)", " (run_main_module)",
        " (<frozen site>)", " (<string>)", " (app.py)", " (lives)", " (tick_work)"})
    for (std::size_t at = 0; (at = folded.find(place, at)) != std::string::npos;) folded.erase(at, place.size());
  return folded;
}

std::set<int> kinds_stored_in(const std::string& folder) {
  std::set<int> kinds;
  for (const auto& entry : std::filesystem::directory_iterator(source_path("tests/fixtures/" + folder))) {
    if (entry.path().extension() != ".skl") continue;
    const auto note_kind = [&](const recording::Record& record) {
      kinds.insert(std::visit([](const auto& each) { return each.kKind; }, record));
    };
    CHECK(recording::read(open_regular(entry.path()).get(), entry.path(), note_kind).warning == "");
  }
  return kinds;
}

template <typename... Records>
std::set<int> kinds_of(std::type_identity<std::variant<Records...>> /*all*/) {
  return {Records::kKind...};
}

TEST_CASE("the stored recordings together hold every kind of record") {
  std::set<int> kinds = kinds_stored_in("v1");
  for (int kind = 1; kind <= 27; ++kind) CHECK_MESSAGE(kinds.contains(kind), kind);
  kinds.merge(kinds_stored_in("v1-tasks-and-heaps"));
  for (const int kind : kinds_of(std::type_identity<recording::Record>())) CHECK_MESSAGE(kinds.contains(kind), kind);
}

// That release wrongly gave the path's last 0.13 ms to a thread that the main thread's exit had killed.
void check_corrected_path(Json now, Json released) {
  constexpr unsigned kCorrectedSteps = 3;
  constexpr double kCorrectedSeconds = 0.00013;
  CHECK(text(now["critical_path_end"]["thread"]) == "waiting");
  for (Json* report : {&now, &released})
    for (unsigned i = 0; i < kCorrectedSteps; ++i) (*report)["critical_path"].PopBack();
  for (unsigned i = 0; i < now["critical_path_functions"].Size(); ++i) {
    rapidjson::Value& seconds = now["critical_path_functions"][i]["seconds"];
    const double before = released["critical_path_functions"][i]["seconds"].GetDouble();
    if (std::abs(seconds.GetDouble() - before) < kCorrectedSeconds) seconds.SetDouble(before);
  }
  check_holds_fields(now, released, "");
}

TEST_CASE("the recordings of version 1 give the stacks and JSON values that their release gave") {
  const std::string folder = source_path("tests/fixtures/v1/");
  std::istringstream commands(slurp(folder + "commands.txt"));
  int compared = 0;
  for (std::string output, arguments; commands >> output && std::getline(commands, arguments); ++compared) {
    INFO(output, ": skewless", arguments);
    // That was the default.
    if (!holds(arguments, "--frames")) arguments += " --frames mixed";
    const std::string now = must("skewless" + arguments, folder), released = slurp(folder + output);
    REQUIRE(!released.empty());
    if (output == "waits-path.json")
      check_corrected_path(parse_json(now), parse_json(released));
    else if (output.ends_with(".json"))
      check_holds_fields(parse_json(now), parse_json(released), "");
    else
      CHECK(sorted_lines(without_places(now)) == sorted_lines(released));
  }
  CHECK(compared == 49);
}

TEST_CASE("the recordings of tasks, requests and watched heaps give the stacks and JSON values that were stored") {
  const std::string folder = source_path("tests/fixtures/v1-tasks-and-heaps/");
  std::istringstream commands(slurp(folder + "commands.txt"));
  int compared = 0;
  for (std::string output, arguments; commands >> output && std::getline(commands, arguments); ++compared) {
    INFO(output, ": skewless", arguments);
    const std::string now = must("skewless" + arguments, folder), stored = slurp(folder + output);
    if (output.ends_with(".json"))
      check_holds_fields(parse_json(now), parse_json(stored), "");
    else
      CHECK(sorted_lines(now) == sorted_lines(stored));
  }
  CHECK(compared == 10);
}

}  // namespace
}  // namespace skewless::test::fixtures_test
