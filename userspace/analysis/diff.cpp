#include "analysis/diff.h"

#include <algorithm>
#include <boost/math/special_functions/beta.hpp>
#include <set>

namespace skewless::analysis {
namespace {

// Compilers number the copies that they make of a function anew in each build.
std::string without_clone_suffix(const std::string& name) {
  std::size_t end = name.size();
  for (const char* suffix : {" [clone .", " (.", ".constprop.", ".isra.", ".part.", ".lto_priv.", ".llvm."})
    end = std::min(end, name.find(suffix, 1));
  return name.substr(0, end);
}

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

std::vector<std::uint64_t> self_periods(const profile::Profile& profile, const std::vector<profile::FunctionId>& places,
                                        std::size_t size) {
  std::vector<std::uint64_t> periods(size);
  for (const profile::Tally& tally : profile.tallies)
    periods[places[profile.innermost(tally).function]] += tally.periods;
  return periods;
}

// If a function took the same time twice, each of its samples is in the second profile with probability `share`. This
// is the exact two-sided binomial test of that.
double same_time_p_value(std::uint64_t before, std::uint64_t after, double share) {
  const auto at_least = [](std::uint64_t hits, std::uint64_t misses, double chance) {
    return hits == 0 ? 1 : boost::math::ibeta(static_cast<double>(hits), static_cast<double>(misses) + 1, chance);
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
      if (unnamed[places.size()])
        function.name = fmt::format("[unnamed in {}]", function.library);
      else if (!function.is_script())
        function.name = without_clone_suffix(function.name);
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
  constexpr std::uint64_t kFewestSamples = 10;
  const Matching matching = match_functions(before, after);
  const std::vector<std::uint64_t> was = self_periods(before, matching.of_before, matching.functions.size());
  const std::vector<std::uint64_t> is = self_periods(after, matching.of_after, matching.functions.size());
  const double period_before = to_seconds(before.period());
  const double period_after = to_seconds(after.period());

  std::vector<Change> tests;
  for (std::size_t id = 0; id < was.size(); ++id)
    if (was[id] + is[id] >= kFewestSamples)
      tests.push_back({matching.functions[id], static_cast<double>(was[id]) * period_before,
                       static_cast<double>(is[id]) * period_after,
                       same_time_p_value(was[id], is[id], period_before / (period_before + period_after))});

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
