#include <doctest/doctest.h>

#include <cmath>

#include "capture/sources/bpf/tick_check.h"
#include "capture/sources/varied_period.h"

namespace skewless::test::fair_clocks_test {
namespace {

constexpr Nanos kMean = kSecond / 997;

// The ticks of two CPUs' clocks over two seconds, on whichever a thread is. It moves every 150 ms.
std::vector<Nanos> ticks_of_moving_thread(unsigned seed) {
  std::mt19937 random(seed);
  std::vector<Nanos> ticks;
  for (const Nanos cpu : {0, 1}) {
    Nanos since = static_cast<Nanos>(random() % 1'000'000);
    capture::VariedPeriod clock(kMean, since, static_cast<unsigned>(random()));
    while (since < 2 * kSecond) {
      const Nanos next = since + 100 * kMillisecond + static_cast<Nanos>(random() % 1'000'000);
      for (Nanos time = since + clock.period(); time <= next && time < 2 * kSecond; time += clock.period())
        if (time / (150 * kMillisecond) % 2 == cpu) ticks.push_back(time);
      REQUIRE(clock.redraw(since = next));
    }
  }
  return ticks;
}

TEST_CASE("a varied period samples rhythmic work no worse than chance would, and keeps the mean rate") {
  constexpr int kRuns = 100;
  for (const Nanos rhythm : {100 * kMicrosecond, 250 * kMicrosecond, 500 * kMicrosecond, kMillisecond, kMean,
                             2 * kMillisecond, 4 * kMillisecond, 10 * kMillisecond, kSecond / 60}) {
    INFO(rhythm);
    double squares = 0, all_ticks = 0;
    for (unsigned seed = 0; seed < kRuns; ++seed) {
      const std::vector<Nanos> ticks = ticks_of_moving_thread(seed);
      const auto hits = std::ranges::count_if(ticks, [&](Nanos time) { return time % rhythm < rhythm / 4; });
      squares += std::pow(static_cast<double>(hits) / static_cast<double>(ticks.size()) - 0.25, 2);
      all_ticks += static_cast<double>(ticks.size());
    }
    CHECK(std::sqrt(squares / kRuns) < 1.2 * std::sqrt(0.25 * 0.75 / 1994));
    CHECK(std::abs(all_ticks / kRuns / 1994 - 1) < 0.005);
  }
}

TEST_CASE("a timer is split while threads run in short bursts, and keeps its rate") {
  capture::TimerSplit split;
  CHECK_FALSE(split.update(100, 25));
  CHECK(split.periods(kMean) == std::vector{kMean});
  REQUIRE(split.update(200, 85));
  for (const Nanos interval : {kSecond / 9999, kMean, kSecond / 99, kSecond / 19}) {
    double rate = 0;
    for (const Nanos period : split.periods(interval)) rate += 1 / to_seconds(period);
    CHECK(rate * to_seconds(interval) == doctest::Approx(1));
  }
  CHECK(split.periods(kMean).size() > 1);
  CHECK_FALSE(split.update(1200, 335));
  CHECK(split.update(2200, 345));
  CHECK(split.periods(kMean) == std::vector{kMean});
}

// The chances are those that a sample is in the first of two callees of main, which share a callee of their own.
bool disagree(unsigned seed, int seconds, double tick_in_first, double check_in_first) {
  constexpr Nanos kTick = 4 * kMillisecond;
  std::mt19937 random(seed);
  capture::TickCheck check;
  const auto add = [&](bool is_from_tick, double in_first) {
    const bool is_first = std::bernoulli_distribution(in_first)(random);
    const std::array<Address, 3> stack{0x1000 + random() % 0x400, is_first ? 0x2000U : 0x3000U, 0x4000};
    check.add({stack}, is_from_tick, "server");
  };
  for (int tenth = 0; tenth < 10 * seconds; ++tenth) {
    for (int i = 0; i < 25; ++i) add(true, tick_in_first);
    for (int i = 0; i < 2; ++i) add(false, check_in_first);
    if (check.disagreement(kTick, kTick)) return true;
  }
  return false;
}

TEST_CASE("a tick that finds a quarter of the time never or always is found out within seconds, and a fair one never") {
  for (unsigned seed = 0; seed < 20; ++seed) {
    CHECK(disagree(seed, 4, 0, 0.25));
    CHECK(disagree(seed, 2, 1, 0.25));
    CHECK(!disagree(seed, 40, 0.25, 0.25));
  }
}

}  // namespace
}  // namespace skewless::test::fair_clocks_test
