#include <doctest/doctest.h>

#include "support/shell.h"

namespace skewless::test::block_stats_test {
namespace {

constexpr const char* kProgram = R"(
#include <pthread.h>
#include <unistd.h>
#include "skewless/stats.h"
void* work(void*) {
  for (int i = 0; i < 20000; ++i) { SKEWLESS_STATS("quick"); }
  return nullptr;
}
int main() {
  pthread_t other;
  pthread_create(&other, nullptr, work, nullptr);
  work(nullptr);
  pthread_join(other, nullptr);
  for (int ms = 10; ms <= 30; ms += 20) { SKEWLESS_STATS("sleep"); usleep(ms * 1000); }
})";

TEST_CASE("SKEWLESS_STATS counts and times blocks in every thread, and prints them at exit") {
  const TempDir directory;
  spit(directory / "a.cpp", kProgram);
  const std::string printed =
      must(fmt::format("c++ -DSKEWLESS_ENABLE_STATS -I'{}' a.cpp && ./a.out 2>&1", source_path("include")),
           directory.path());
  CHECK(printed.find("quick: count 40000,") != std::string::npos);
  double total = 0;
  double least = 0;
  double most = 0;
  REQUIRE(std::sscanf(printed.substr(printed.find("sleep:")).c_str(),
                      "sleep: count 2, total %lf us, min %lf us, max %lf us", &total, &least, &most) == 3);
  CHECK(least >= 10'000);
  CHECK(most >= 30'000);
  CHECK(total == doctest::Approx(least + most));
}

TEST_CASE("SKEWLESS_STATS compiles to nothing when it is off") {
  const TempDir directory;
  spit(directory / "a.cpp", kProgram);
  const std::string compile =
      fmt::format(" | c++ -O1 -I'{}' -xc++ -S -o- - | grep -v '^\\.LF'", source_path("include"));
  CHECK(must("cat a.cpp" + compile, directory.path()) ==
        must("sed 's/SKEWLESS_STATS([^)]*)//' a.cpp" + compile, directory.path()));
}

}  // namespace
}  // namespace skewless::test::block_stats_test
