#include "read/analysis/diff.h"

#include <algorithm>
#include <boost/math/special_functions/beta.hpp>
#include <cmath>

namespace skewless::analysis {
namespace {

// An amount as sampled: its variance is what tells many light samples from a few heavy ones.
struct Sampled {
  double amount = 0;
  double variance = 0;

  void add(const profile::Tally& tally, double period) {
    amount += static_cast<double>(tally.periods) * period;
    variance += tally.variance * period * period;
  }
  // What one sample stands for, or would have.
  double unit(double otherwise) const { return amount > 0 ? variance / amount : otherwise; }
};

struct Side {
  std::vector<Sampled> functions;
  Sampled whole;
  double usual_unit = 0;
};

Side side_of(const profile::Profile& profile, const std::vector<profile::FunctionId>& places, std::size_t size, By by) {
  const double period = profile.amount_per_period();
  Side side{std::vector<Sampled>(size)};
  std::vector<const profile::Tally*> counted_for(size);  // a recursive function counts once
  for (const profile::Tally& tally : profile.tallies) {
    side.whole.add(tally, period);
    if (by == By::self) side.functions[places[profile.innermost(tally).function]].add(tally, period);
    for (profile::StackId stack = by == By::total ? tally.stack : 0; stack != 0; stack = profile.stacks[stack].caller)
      for (const profile::SourceLine& line : profile.locations[profile.stacks[stack].location].lines)
        if (const profile::FunctionId place = places[line.function];
            std::exchange(counted_for[place], &tally) != &tally)
          side.functions[place].add(tally, period);
  }
  side.usual_unit = side.whole.unit(period * static_cast<double>(profile.account.event.per_sample));
  return side;
}

// So many independent samples would be as precise as the weighted ones.
struct Count {
  Count(const Sampled& time, const Side& side) : unit(time.unit(side.usual_unit)), samples(time.amount / unit) {}
  double unit;
  double samples;
};

// If a function took `factor` times as long the second time, each of its samples is in the second profile with a known
// chance. This is the exact one-sided binomial test of that.
double slower_p_value(Count first, Count second, double factor) {
  if (second.samples == 0) return 1;
  return boost::math::ibeta(second.samples, first.samples + 1,
                            factor * first.unit / (factor * first.unit + second.unit));
}

// Tests the functions for which `p_value` gives one.
template <typename Test>
std::vector<Change> test_functions(const Matching& matching, const Side& was, const Side& is, Test p_value) {
  // Fewer than ten could hardly show a change, and would only raise the bar for the other functions.
  constexpr double kFewestSamples = 9.5;
  std::vector<Change> tests;
  for (profile::FunctionId id = 0; id < matching.functions.size(); ++id) {
    const Count first(was.functions[id], was);
    const Count second(is.functions[id], is);
    if (first.samples + second.samples < kFewestSamples) continue;
    if (const std::optional<double> found = p_value(first, second))
      tests.push_back({id, was.functions[id].amount, is.functions[id].amount, *found});
  }
  return tests;
}

double size_of(const Change& change) { return std::abs(change.after - change.before); }

// By Holm's step-down adjustment. The largest change comes first.
std::vector<Change> significant(std::vector<Change> tests, double false_alarm_rate) {
  std::ranges::stable_sort(tests, {}, &Change::p_value);
  double adjusted = 0;
  std::size_t rank = 0;
  for (; rank < tests.size(); ++rank) {
    tests[rank].p_value = adjusted = std::max(adjusted, tests[rank].p_value * static_cast<double>(tests.size() - rank));
    if (adjusted > false_alarm_rate) break;
  }
  tests.resize(rank);
  std::ranges::stable_sort(tests, std::greater{}, size_of);
  return tests;
}

}  // namespace

Diff diff(const profile::Profile& before, const profile::Profile& after, const Matching& matching, double min_percent,
          By by) {
  const Side was = side_of(before, matching.of_before, matching.functions.size(), by);
  const Side is = side_of(after, matching.of_after, matching.functions.size(), by);
  const auto p_value = [](Count one, Count other) {
    return std::min(1.0, 2 * std::min(slower_p_value(one, other, 1), slower_p_value(other, one, 1)));
  };
  const auto is_small = [&](const Change& change) { return 100 * size_of(change) < min_percent * change.before; };
  std::vector<Change> tests = test_functions(matching, was, is, p_value);
  Diff result{.tested = tests.size()};
  result.changes = significant(std::move(tests), kFalseAlarmRate);
  std::erase_if(result.changes, is_small);
  const Change whole{{}, was.whole.amount, is.whole.amount, p_value({was.whole, was}, {is.whole, is})};
  if (whole.p_value <= kFalseAlarmRate && !is_small(whole)) result.whole = whole;
  return result;
}

bool is_spread_thinly(const Diff& by_self) {
  if (!by_self.whole) return false;
  double listed = 0;
  for (const Change& change : by_self.changes) listed += change.after - change.before;
  return listed / (by_self.whole->after - by_self.whole->before) < 0.5;
}

Gate gate(const profile::Profile& before, const profile::Profile& after, const Matching& matching, double limit_percent,
          By by) {
  // The whole has half of the false alarms to itself, so that many functions do not blunt its test.
  constexpr double kHalfOfFalseAlarms = kFalseAlarmRate / 2;
  constexpr double kDeviationsForFourInFive = 1.96 + 0.84;
  const Side was = side_of(before, matching.of_before, matching.functions.size(), by);
  const Side is = side_of(after, matching.of_after, matching.functions.size(), by);
  const double factor = 1 + limit_percent / 100;

  Gate result;
  const Count all_before(was.whole, was);
  const Count all_after(is.whole, is);
  if (const double p_value = slower_p_value(all_before, all_after, factor); p_value <= kHalfOfFalseAlarms)
    result.whole = Change{{}, was.whole.amount, is.whole.amount, p_value};
  const double noise = std::sqrt(1 / std::max(all_before.samples, 1.0) + 1 / std::max(all_after.samples, 1.0));
  result.detectable_percent = 100 * (factor * std::exp(kDeviationsForFourInFive * noise) - 1);

  const auto test = [&](Count first, Count second) -> std::optional<double> {
    const bool matters =
        100 * first.samples * first.unit >= was.whole.amount || 100 * second.samples * second.unit >= is.whole.amount;
    return matters ? std::optional(slower_p_value(first, second, factor)) : std::nullopt;
  };
  result.functions = significant(test_functions(matching, was, is, test), kHalfOfFalseAlarms);
  return result;
}

}  // namespace skewless::analysis
