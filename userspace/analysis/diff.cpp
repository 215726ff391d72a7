#include "analysis/diff.h"

#include <algorithm>
#include <boost/math/special_functions/beta.hpp>
#include <set>

namespace skewless::analysis {
namespace {

// An unnamed function goes by its offset, which means something only within one build of its file.
std::vector<bool> unnamed_in_another_build(const profile::Profile& profile, const profile::Profile& other) {
  std::set<std::string_view> builds;
  for (const profile::Library& library : other.libraries) builds.insert(library.build_id);
  std::vector<bool> found(profile.functions.size());
  for (const profile::Location& location : profile.locations) {
    if (location.status != recording::SymbolStatus::no_symbol &&
        location.status != recording::SymbolStatus::file_missing)
      continue;
    const std::string& build = profile.libraries[location.library].build_id;
    if (build.empty() || !builds.contains(build)) found[location.lines.front().function] = true;
  }
  return found;
}

// Time as sampled: its variance is what tells many light samples from a few heavy ones.
struct Sampled {
  double seconds = 0;
  double variance = 0;

  void add(const profile::Tally& tally, double period) {
    seconds += static_cast<double>(tally.periods) * period;
    variance += tally.variance * period * period;
  }
  // What one sample stands for, or would have.
  double unit(double otherwise) const { return seconds > 0 ? variance / seconds : otherwise; }
};

struct Side {
  std::vector<Sampled> functions;
  double usual_unit = 0;
};

Side self_times(const profile::Profile& profile, const std::vector<profile::FunctionId>& places, std::size_t size) {
  const double period = to_seconds(profile.period());
  Side side{std::vector<Sampled>(size)};
  Sampled whole;
  for (const profile::Tally& tally : profile.tallies) {
    side.functions[places[profile.innermost(tally).function]].add(tally, period);
    whole.add(tally, period);
  }
  side.usual_unit = whole.unit(period);
  return side;
}

// If a function took the same time twice, each of its samples is in the second profile with probability `share`. This
// is the exact two-sided binomial test of that.
double same_time_p_value(double before, double after, double share) {
  const auto at_least = [](double hits, double misses, double chance) {
    return hits == 0 ? 1 : boost::math::ibeta(hits, misses + 1, chance);
  };
  return std::min(1.0, 2 * std::min(at_least(after, before, share), at_least(before, after, 1 - share)));
}

}  // namespace

Matching match_functions(const profile::Profile& before, const profile::Profile& after) {
  Matching matching;
  std::map<std::pair<std::string, profile::CodeKind>, profile::FunctionId> known;
  const auto place = [&](const profile::Profile& profile, const profile::Profile& other) {
    const std::vector<bool> unnamed = unnamed_in_another_build(profile, other);
    std::vector<profile::FunctionId> places;
    for (profile::Function function : profile.functions) {
      if (unnamed[places.size()]) function.name = fmt::format("[unnamed in {}]", function.library);
      const auto [found, is_new] =
          known.try_emplace({function.name, function.kind}, profile::next_id(matching.functions));
      if (is_new) matching.functions.push_back(std::move(function));
      places.push_back(found->second);
    }
    return places;
  };
  matching.of_after = place(after, before);
  matching.of_before = place(before, after);
  return matching;
}

Diff diff(const profile::Profile& before, const profile::Profile& after, double min_percent) {
  // Fewer could hardly show a change, and would only raise the bar for the other functions.
  constexpr double kFewestSamples = 9.5;
  const Matching matching = match_functions(before, after);
  const Side was = self_times(before, matching.of_before, matching.functions.size());
  const Side is = self_times(after, matching.of_after, matching.functions.size());

  std::vector<Change> tests;
  for (std::size_t id = 0; id < matching.functions.size(); ++id) {
    const double unit_before = was.functions[id].unit(was.usual_unit);
    const double unit_after = is.functions[id].unit(is.usual_unit);
    const double samples_before = was.functions[id].seconds / unit_before;
    const double samples_after = is.functions[id].seconds / unit_after;
    if (samples_before + samples_after >= kFewestSamples)
      tests.push_back({matching.functions[id], was.functions[id].seconds, is.functions[id].seconds,
                       same_time_p_value(samples_before, samples_after, unit_before / (unit_before + unit_after))});
  }

  // Holm's step-down adjustment.
  std::ranges::stable_sort(tests, {}, &Change::p_value);
  const auto size = [](const Change& change) { return std::abs(change.after_seconds - change.before_seconds); };
  Diff result{.tested = tests.size()};
  double adjusted = 0;
  for (std::size_t rank = 0; rank < tests.size(); ++rank) {
    Change& test = tests[rank];
    test.p_value = adjusted = std::max(adjusted, test.p_value * static_cast<double>(tests.size() - rank));
    if (adjusted > kFalseAlarmRate) break;
    if (100 * size(test) >= min_percent * test.before_seconds) result.changes.push_back(std::move(test));
  }
  std::ranges::stable_sort(result.changes, std::greater{}, size);
  return result;
}

}  // namespace skewless::analysis
