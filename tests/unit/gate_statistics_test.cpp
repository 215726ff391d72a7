// The gate's errors and power, on a simulated machine.
#include <doctest/doctest.h>

#include <array>
#include <cmath>
#include <random>

#include "read/analysis/diff.h"
#include "support/noisy_machine.h"

namespace skewless::test::gate_statistics_test {
namespace {

using namespace analysis;

constexpr double kLimit = 5;

struct Outcomes {
  std::array<int, 3> counts{};
  int& operator[](analysis::Outcome outcome) { return counts.at(static_cast<std::size_t>(outcome)); }
};

// It looks after every round, as the gate does.
Outcomes gates(int trials, std::size_t most_rounds, double percent, double noise) {
  NoisyMachine machine(noise);
  Outcomes outcomes;
  for (int trial = 0; trial < trials; ++trial) {
    std::vector<double> before;
    std::vector<double> after;
    analysis::Outcome outcome = analysis::Outcome::unclear;
    while (outcome == analysis::Outcome::unclear && before.size() < most_rounds) {
      machine.add_round(before, after, percent);
      outcome = judge_rounds(before, after, kLimit).outcome;
    }
    ++outcomes[outcome];
  }
  return outcomes;
}

TEST_CASE("gate: a change right at the limit is called either way once in twenty, though every round is looked at") {
  for (const double noise : {0.01, 0.2}) {
    Outcomes found = gates(400, 60, kLimit, noise);
    MESSAGE(noise, ": ", found[analysis::Outcome::slower], " slower and ", found[analysis::Outcome::passed],
            " passed of 400");
    CHECK(found[analysis::Outcome::slower] + found[analysis::Outcome::passed] <= 20);
  }
}

TEST_CASE("gate: on a noisy machine no change passes, and 15% fails") {
  Outcomes same = gates(200, 200, 0, 0.1);
  CHECK(same[analysis::Outcome::slower] <= 1);
  CHECK(same[analysis::Outcome::passed] >= 190);
  Outcomes slower = gates(200, 200, 15, 0.1);
  CHECK(slower[analysis::Outcome::slower] >= 198);
  CHECK(slower[analysis::Outcome::passed] == 0);
}

TEST_CASE("gate: the rounds that an unclear verdict asks for settle it, if they are like those so far") {
  std::vector<double> before;
  std::vector<double> after;
  const auto add_rounds = [&](std::size_t until) {
    while (before.size() < until) {
      before.push_back(1);
      after.push_back(1.08 * std::exp(0.05 * (static_cast<double>(after.size() * 7 % 20) - 9.5) / 3));
    }
    return judge_rounds(before, after, kLimit);
  };
  CHECK(add_rounds(3).runs_needed == kFewestRoundsToJudge);
  const std::size_t needed = add_rounds(40).runs_needed.value();
  CHECK(add_rounds(needed * 2 / 3).outcome == analysis::Outcome::unclear);
  CHECK(add_rounds(needed * 5 / 4).outcome == analysis::Outcome::slower);
}

TEST_CASE("gate: slow runs that trimming would hide hold back a pass, and fail nothing") {
  const std::vector<double> calm(40, 1);
  std::vector<double> spiky = calm;
  for (std::size_t round = 4; round < spiky.size(); round += 5) spiky[round] = 11;
  for (std::size_t rounds = kFewestRoundsToJudge; rounds <= calm.size(); ++rounds)
    CHECK(judge_rounds(std::span(calm).first(rounds), std::span(spiky).first(rounds), kLimit).outcome ==
          analysis::Outcome::unclear);
  CHECK(judge_rounds(calm, spiky, kLimit).mean_percent.value() == doctest::Approx(200));
  CHECK(judge_rounds(spiky, calm, kLimit).outcome == analysis::Outcome::passed);
  CHECK(judge_rounds(spiky, spiky, kLimit).outcome == analysis::Outcome::passed);
}

// Runs of 50 functions with Zipf's shares of some 2,000 samples. Each function also varies by itself.
class Recorder {
 public:
  std::vector<Run> runs(std::size_t count, double factor_of_second = 1) {
    std::vector<Run> made(count, Run{.usual_unit = 1});
    for (Run& run : made) {
      const double speed = std::lognormal_distribution(0.0, 0.06)(random_);
      for (int rank = 1; rank <= 50; ++rank) {
        const double own = std::lognormal_distribution(0.0, 0.05)(random_) * (rank == 2 ? factor_of_second : 1);
        const double samples = std::poisson_distribution(450.0 / rank * speed * own)(random_);
        run.functions.push_back({samples, samples});
        run.whole.variance = run.whole.amount += samples;
      }
    }
    return made;
  }

 private:
  std::mt19937 random_{1};
};

TEST_CASE("gate: the variation between runs lists a function, or fails the whole, at most once in twenty") {
  Recorder recorder;
  for (const auto& [before, after] : {std::pair(2U, 2U), {5U, 5U}, {10U, 10U}, {8U, 1U}}) {
    int listed = 0;
    int failed = 0;
    for (int trial = 0; trial < 200; ++trial) {
      const std::vector<Run> was = recorder.runs(before);
      const std::vector<Run> is = recorder.runs(after);
      listed += diff(was, is, 0).changes.empty() ? 0 : 1;
      failed += judge_whole(was, is, 0).outcome == analysis::Outcome::slower ? 1 : 0;
    }
    const unsigned runs_before = before;
    CAPTURE(runs_before);
    CHECK(listed <= 10);
    CHECK(failed <= 10);
  }
}

TEST_CASE("gate: ten runs a side name the function that adds 15%, with an interval that holds its change") {
  Recorder recorder;
  int named = 0;
  int covered = 0;
  for (int trial = 0; trial < 100; ++trial) {
    const std::vector<Run> was = recorder.runs(10);
    const Diff found = diff(was, recorder.runs(10, 2.35), 5);
    if (found.changes.empty() || found.changes.front().function != 1) continue;
    ++named;
    const Interval interval = found.changes.front().interval.value();
    covered += interval.low <= 225 * 1.35 && 225 * 1.35 <= interval.high ? 1 : 0;
  }
  CHECK(named >= 99);
  CHECK(covered >= 90);
}

TEST_CASE("gate: one run a side fails at most one unchanged pair in twenty, and a function that has tripled") {
  Recorder recorder;
  int false_alarms = 0;
  int found = 0;
  for (int trial = 0; trial < 200; ++trial) {
    const Run was = recorder.runs(1).front();
    false_alarms += gate(was, recorder.runs(1).front(), 0, kAllowanceForTime).passes() ? 0 : 1;
    found += gate(was, recorder.runs(1, 3).front(), kLimit, kAllowanceForTime).passes() ? 0 : 1;
  }
  CHECK(false_alarms <= 10);
  CHECK(found >= 190);
}

}  // namespace
}  // namespace skewless::test::gate_statistics_test
