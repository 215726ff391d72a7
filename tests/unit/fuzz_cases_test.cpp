#include <doctest/doctest.h>

#include <algorithm>
#include <filesystem>
#include <random>

#include "fuzz/targets.h"
#include "support/shell.h"

namespace skewless::test::fuzz_cases_test {
namespace {

TEST_CASE("fuzzing: every seed gets into its parser, and none breaks it when it is cut or changed") {
  std::mt19937 random(1);
  for (const fuzz::Target* target : fuzz::targets()) {
    int number = 0;
    for (const std::string& seed : target->seeds()) {
      INFO(std::string(target->name) << " seed " << ++number);
      CHECK(target->parse(seed) > 0);
      for (int round = 0; round < 40; ++round) {
        std::string changed = seed.substr(0, round % 4 == 0 ? random() % seed.size() + 1 : seed.size());
        changed[random() % changed.size()] = static_cast<char>(random());
        CHECK_NOTHROW(target->parse(changed));
      }
    }
  }
}

// A saved case may fail only under the sanitizers.
TEST_CASE("fuzzing: no saved case breaks its parser") {
  int replayed = 0;
  for (const auto& folder : std::filesystem::directory_iterator(source_path("tests/fuzz/cases"))) {
    const auto targets = fuzz::targets();
    const auto target = std::ranges::find(targets, folder.path().filename().string(), &fuzz::Target::name);
    REQUIRE_MESSAGE(target != targets.end(), folder.path().string());
    for (const auto& saved : std::filesystem::directory_iterator(folder)) {
      INFO(saved.path().string());
      CHECK_NOTHROW((*target)->parse(slurp(saved.path())));
      ++replayed;
    }
  }
  CHECK(replayed > 0);
}

}  // namespace
}  // namespace skewless::test::fuzz_cases_test
