#include "read/analysis/diff.h"

#include <algorithm>
#include <array>
#include <boost/math/special_functions/beta.hpp>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

namespace skewless::analysis {
namespace {

// Fewer than ten could hardly show a change, and would only raise the bar for the other functions.
constexpr double kFewestSamples = 9.5;

// So many independent samples would be as precise as the weighted ones.
struct Count {
  Count(const Sampled& time, const Run& run)
      : unit(time.amount > 0 ? time.variance / time.amount : run.usual_unit), samples(time.amount / unit) {}
  double unit;  // what one sample stands for, or would have
  double samples;
};

// If a function took `factor` times as long the second time, each of its samples is in the second profile with a known
// chance. This is the exact one-sided binomial test of that.
double slower_p_value(Count first, Count second, double factor) {
  if (second.samples == 0) return 1;
  return boost::math::ibeta(second.samples, first.samples + 1,
                            factor * first.unit / (factor * first.unit + second.unit));
}

// Gives a run's whole, or one of its functions.
using PartOfRun = std::function<Sampled(const Run&)>;

PartOfRun function_in_run(profile::FunctionId id) {
  return [id](const Run& run) { return run.functions[id]; };
}

bool has_enough_samples(Runs before, Runs after, const PartOfRun& part) {
  double samples = 0;
  for (const Runs side : {before, after})
    for (const Run& run : side) samples += Count(part(run), run).samples;
  return samples >= kFewestSamples;
}

double weight_of(const Run& run) { return run.seconds > 0 ? run.seconds : 1; }

// A part's typical amount on each side. A few runs may agree by luck, but cannot truly vary less than sampling does.
std::array<Estimate, 2> typical_amounts(Runs before, Runs after, const PartOfRun& part) {
  const auto typical = [&](Runs runs) {
    std::vector<double> amounts;
    std::vector<double> weights;
    double sampling_variance = 0;
    for (const Run& run : runs) {
      amounts.push_back(part(run).amount);
      sampling_variance += part(run).variance * std::pow(weights.emplace_back(weight_of(run)), 2);
    }
    // A burst is part of a rate, so stretches are not trimmed.
    Estimate estimate = runs.front().seconds > 0 ? weighted_mean(amounts, weights) : trimmed_mean(amounts);
    estimate.error =
        std::max(estimate.error, std::sqrt(sampling_variance) / std::reduce(weights.begin(), weights.end()));
    return estimate;
  };
  // A side with one run is taken to vary as the other does, whose degrees of freedom are then all that there are.
  const auto borrow = [](Estimate& lone, const Estimate& other, std::size_t runs) {
    lone.error = std::max(lone.error, other.error * std::sqrt(static_cast<double>(runs)));
    lone.degrees_of_freedom = other.degrees_of_freedom;
  };
  std::array sides{typical(before), typical(after)};
  if (before.size() == 1) borrow(sides[0], sides[1], after.size());
  if (after.size() == 1) borrow(sides[1], sides[0], before.size());
  return sides;
}

Estimate change_between(const Estimate& before, const Estimate& after, bool has_lone_run) {
  Estimate change = difference(before, after);
  if (has_lone_run) change.degrees_of_freedom = before.degrees_of_freedom;
  return change;
}

Change test_change(Runs before, Runs after, const PartOfRun& part) {
  if (before.size() == 1 && after.size() == 1) {
    const Sampled was = part(before.front());
    const Sampled is = part(after.front());
    const Count first(was, before.front());
    const Count second(is, after.front());
    return {0, was.amount, is.amount,
            std::min(1.0, 2 * std::min(slower_p_value(first, second, 1), slower_p_value(second, first, 1)))};
  }
  const auto [was, is] = typical_amounts(before, after, part);
  const Estimate change = change_between(was, is, before.size() == 1 || after.size() == 1);
  return {0, was.value, is.value, change.p_value(), change.interval()};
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

// `period` is the amount that one of the weight's periods stands for.
void add_weight(Sampled& sum, profile::Weight weight, double period) {
  sum.amount += static_cast<double>(weight.periods) * period;
  sum.variance += weight.variance * period * period;
}

double usual_unit_of(const Sampled& whole, const profile::Profile& profile, double period) {
  return whole.amount > 0 ? whole.variance / whole.amount
                          : period * static_cast<double>(profile.account.event.per_sample);
}

}  // namespace

Run run_of(const profile::Profile& profile, std::span<const profile::FunctionId> places, std::size_t size, By by) {
  const double period = profile.amount_per_period();
  Run run{std::vector<Sampled>(size)};
  std::vector<const profile::Tally*> counted_for(size);  // a recursive function counts once
  for (const profile::Tally& tally : profile.tallies) {
    const profile::Weight weight{tally.periods, tally.variance};
    add_weight(run.whole, weight, period);
    if (by == By::self) add_weight(run.functions[places[profile.innermost(tally).function]], weight, period);
    for (profile::StackId stack = by == By::total ? tally.stack : 0; stack != 0; stack = profile.stacks[stack].caller)
      for (const profile::SourceLine& line : profile.top_lines(stack))
        if (const profile::FunctionId place = places[line.function];
            std::exchange(counted_for[place], &tally) != &tally)
          add_weight(run.functions[place], weight, period);
  }
  run.usual_unit = usual_unit_of(run.whole, profile, period);
  return run;
}

std::vector<Run> runs_of_stretches(const profile::Profile& profile, std::span<const profile::FunctionId> places,
                                   std::size_t size, By by) {
  std::vector<Run> runs;
  for (const auto& [start, stretch] : profile.stretches.by_start_unix) {
    const double period = profile.amount_per_period() / profile.scale * 60 / to_seconds(stretch.recorded);
    Run& run = runs.emplace_back(Run{.functions = std::vector<Sampled>(size), .seconds = to_seconds(stretch.recorded)});
    add_weight(run.whole, stretch.whole, period);
    for (const auto& [function, weights] : stretch.functions)
      add_weight(run.functions[places[function]], by == By::self ? weights.self : weights.total, period);
    run.usual_unit = usual_unit_of(run.whole, profile, period);
  }
  return runs;
}

Diff diff(Runs before, Runs after, double min_percent, double false_alarm_rate) {
  std::vector<Change> tests;
  for (profile::FunctionId id = 0; id < before.front().functions.size(); ++id)
    if (const PartOfRun part = function_in_run(id); has_enough_samples(before, after, part))
      tests.emplace_back(test_change(before, after, part)).function = id;
  const auto is_small = [&](const Change& change) { return 100 * size_of(change) < min_percent * change.before; };
  Diff result{.tested = tests.size(), .whole = test_change(before, after, &Run::whole)};
  result.changes = significant(std::move(tests), false_alarm_rate);
  std::erase_if(result.changes, is_small);
  result.whole_changed = result.whole.p_value <= false_alarm_rate && !is_small(result.whole);
  return result;
}

double Diff::listed_change() const {
  double listed = 0;
  for (const Change& change : changes) listed += change.after - change.before;
  return listed;
}

bool is_spread_thinly(const Diff& by_self) {
  return by_self.whole_changed && by_self.listed_change() / (by_self.whole.after - by_self.whole.before) < 0.5;
}

Verdict judge_whole(Runs before, Runs after, double limit_percent) {
  // A heap that leaks nothing has no logarithm. Half a sample is as much as could have been missed.
  const auto logarithm = [](const Estimate& amount, const Run& run) {
    const double value = std::max(amount.value, run.usual_unit / 2);
    return Estimate{std::log(value), amount.error / value, amount.degrees_of_freedom};
  };
  const auto mean = [](Runs runs) {
    double sum = 0;
    double weights = 0;
    for (const Run& run : runs) {
      sum += run.whole.amount * weight_of(run);
      weights += weight_of(run);
    }
    return std::max(sum / weights, runs.front().usual_unit / 2);
  };
  const auto [was, is] = typical_amounts(before, after, &Run::whole);
  const std::size_t runs = std::min(before.size(), after.size());
  return judge_runs(change_between(logarithm(was, before.front()), logarithm(is, after.front()), runs == 1),
                    mean(after) / mean(before), runs, limit_percent);
}

Gate gate(const Run& before, const Run& after, double limit_percent, const Allowance& allowance) {
  // The whole has half of the false alarms to itself, so that many functions do not blunt its test.
  constexpr double kHalfOfFalseAlarms = kFalseAlarmRate / 2;
  constexpr double kDeviationsForFourInFive = 1.96 + 0.84;
  const double factor = 1 + limit_percent / 100;

  Gate result;
  const Count all_before(before.whole, before);
  const Count all_after(after.whole, after);
  if (const double p_value = slower_p_value(all_before, all_after, factor * allowance.whole);
      p_value <= kHalfOfFalseAlarms)
    result.whole = Change{{}, before.whole.amount, after.whole.amount, p_value};
  const double noise = std::sqrt(1 / std::max(all_before.samples, 1.0) + 1 / std::max(all_after.samples, 1.0));
  result.detectable_percent = 100 * (factor * allowance.whole * std::exp(kDeviationsForFourInFive * noise) - 1);

  std::vector<Change> tests;
  for (profile::FunctionId id = 0; id < before.functions.size(); ++id) {
    const Sampled& was = before.functions[id];
    const Sampled& is = after.functions[id];
    const bool matters = 100 * was.amount >= before.whole.amount || 100 * is.amount >= after.whole.amount;
    if (!matters || !has_enough_samples({&before, 1}, {&after, 1}, function_in_run(id))) continue;
    // The rest of the program shows how much of the allowance the machine has used, if there is enough of a rest.
    const double rest_before = before.whole.amount - was.amount;
    const double machine = 5 * rest_before < before.whole.amount || rest_before == 0
                               ? allowance.whole
                               : std::clamp((after.whole.amount - is.amount) / rest_before, 1.0, allowance.whole);
    const double own_factor = factor * machine * allowance.function;
    Count allowed(was, before);
    allowed.samples += allowance.share * before.whole.amount / own_factor / allowed.unit;
    tests.push_back({id, was.amount, is.amount, slower_p_value(allowed, {is, after}, own_factor)});
  }
  result.functions = significant(std::move(tests), kHalfOfFalseAlarms);
  return result;
}

}  // namespace skewless::analysis
