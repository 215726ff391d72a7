#include <doctest/doctest.h>

#include <cmath>

#include "apps/overhead/score.h"
#include "apps/overhead/statistics.h"
#include "core/base/error.h"
#include "support/noisy_machine.h"

namespace skewless::test::overhead_statistics_test {
namespace {

using namespace overhead;

constexpr double kTruePercent = 5;

// With 2,000 trials the share is itself uncertain by half a point.
template <typename Done>
void check_coverage(Stopping stopping, Done done) {
  constexpr int kTrials = 2000;
  NoisyMachine machine(0.04);
  int covered = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    Pairs pairs;
    while (!done(pairs)) machine.add_round(pairs.baseline, pairs.profiled, kTruePercent);
    const Interval found = percent_change(pairs, stopping).value();
    covered += found.low <= kTruePercent && kTruePercent <= found.high;
  }
  const double coverage = 100.0 * covered / kTrials;
  CHECK(coverage >= 93);
  CHECK(coverage <= 97);
}

TEST_CASE("overhead: the interval of a fixed number of rounds covers the truth 93 to 97 times in 100") {
  for (const std::size_t rounds : {5U, 10U, 30U}) {
    CAPTURE(rounds);
    check_coverage(Stopping::fixed, [&](const Pairs& pairs) { return pairs.baseline.size() == rounds; });
  }
}

TEST_CASE("overhead: stopping at a precision keeps that coverage") {
  for (const double percent : {6.0, 2.5}) {
    CAPTURE(percent);
    check_coverage(Stopping::at_precision, [&](const Pairs& pairs) { return is_precise(pairs, percent); });
  }
}

TEST_CASE("overhead: a trimmed mean agrees with the sum done by hand") {
  // Kept: 3 to 8. Winsorized: 3 3 3 4 5 6 7 8 8 8, whose squared deviations add up to 42.5. t(5) is 2.5706.
  const Interval found = trimmed_mean(std::vector<double>{500, 1, 2, 3, 4, 5, 6, 7, 8, 9});
  CHECK(found.value == doctest::Approx(5.5));
  CHECK(found.half_width() == doctest::Approx(2.5706 * std::sqrt(42.5 / 30)).epsilon(1e-4));
}

TEST_CASE("overhead: a baseline of zero gives no percentage unless nothing changed") {
  CHECK_FALSE(percent_change({{0, 0, 0}, {1, 2, 1}}, Stopping::fixed));
  CHECK(percent_change({{0, 0, 0}, {0, 0, 0}}, Stopping::fixed).value().half_width() == 0);
  CHECK(percent_change({{0, 4, 2}, {1, 5, 3}}, Stopping::fixed).value().value == doctest::Approx(50));
}

TEST_CASE("overhead: halving an interval takes about four times the rounds") {
  const std::size_t needed = rounds_to_settle({1, -1, 3, 119}, 200).value();
  CHECK(needed > 760);
  CHECK(needed < 840);
  CHECK_FALSE(rounds_to_settle({0, -1, 1, 9}, 10));
}

TEST_CASE("overhead: drift and outliers are told from ordinary noise") {
  const std::vector<double> steady{100, 102, 99, 101, 100, 98, 101, 100, 102, 99};
  CHECK_FALSE(drift_percent(steady));
  CHECK(count_outliers(steady) == 0);
  CHECK(drift_percent(std::vector<double>{100, 101, 99, 100, 100, 110, 111, 109, 110, 110}).value() ==
        doctest::Approx(10));
  CHECK(count_outliers(std::vector<double>{100, 102, 99, 180, 100, 98, 101, 100, 150, 99}) == 2);
}

TEST_CASE("overhead: the score is the last match, however lines end") {
  const ScorePattern pattern(R"(^score: (\S+)$)");
  CHECK(pattern.find_in("score: 1\r\nscore: 2.5e3\r\n\r\ndone\r\n") == 2500);
  CHECK(pattern.find_in("score: 7") == 7);
  CHECK(pattern.find_in("score: 3\nscore: " + std::string(1'000'000, '1')) == 3);
  CHECK_FALSE(pattern.find_in("nothing\n"));
  CHECK_THROWS_WITH_AS(pattern.find_in("score: 1,234\n"), doctest::Contains("'1,234'"), Error);
  CHECK(ScorePattern("[0-9]+").find_in("took 42 ms") == 42);
}

}  // namespace
}  // namespace skewless::test::overhead_statistics_test
