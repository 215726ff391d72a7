#include <doctest/doctest.h>

#include <filesystem>

#include "fuzz/targets.h"
#include "support/shell.h"

namespace skewless::test::fuzz_cases_test {
namespace {

TEST_CASE("fuzzing: every seed gets into its parser, and no saved case breaks one") {
  for (const fuzz::Target* target : fuzz::targets()) {
    int number = 0;
    for (const std::string& seed : target->seeds()) {
      INFO(std::string(target->name) << " seed " << ++number);
      CHECK(target->parse(seed) > 0);
    }
    // A saved case may fail only under the sanitizers.
    std::error_code none_yet;
    for (const auto& saved :
         std::filesystem::directory_iterator(source_path("tests/fuzz/cases/") + target->name, none_yet)) {
      INFO(saved.path().string());
      CHECK_NOTHROW(target->parse(slurp(saved.path())));
    }
  }
}

}  // namespace
}  // namespace skewless::test::fuzz_cases_test
