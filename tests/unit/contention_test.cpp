#include "capture/features/heap/contention.h"

#include <doctest/doctest.h>
#include <unistd.h>

#include <array>
#include <ctime>

namespace skewless::test::contention_test {
namespace {

TEST_CASE("work that keeps one CPU busy is held up by the probes of all the CPUs that it visits") {
  const std::array<Nanos, 4> spent{1000, 1000, 1000, 1000};
  const std::array<Pid, 1> pids{getpid()};
  capture::Contention contention;
  CHECK(contention.delay_by(spent) == 1000);

  contention.begin(pids);
  for (const std::clock_t end = std::clock() + CLOCKS_PER_SEC / 10; std::clock() < end;) continue;
  usleep(20'000);
  contention.end(pids);
  CHECK(contention.delay_by(spent) >= 4000);
}

}  // namespace
}  // namespace skewless::test::contention_test
