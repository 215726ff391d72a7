#include "read/analysis/call_tree.h"

#include <algorithm>

#include "read/profile/function_periods.h"

namespace skewless::analysis {

std::vector<CallId> add_calls(const profile::Profile& profile, std::span<const profile::Tally> tallies,
                              profile::TreeIndex<Call>& tree, std::span<const profile::FunctionId> renumbered) {
  const std::span stacks(profile.stacks);
  const std::span locations(profile.locations);
  // Until it has its call, a stack that is needed has a 1.
  std::vector<CallId> call_of = profile::large_vector<CallId>(stacks.size());
  for (const profile::Tally& tally : tallies) call_of[tally.stack] = 1;
  std::size_t most_calls = 0;
  for (std::size_t stack = stacks.size() - 1; stack > 0; --stack) {
    if (call_of[stack] == 0) continue;
    call_of[stacks[stack].caller] = 1;
    most_calls += locations[stacks[stack].location].lines.size();
  }
  tree.reserve_more(most_calls);
  call_of[0] = 0;
  for (std::size_t stack = 1; stack < stacks.size(); ++stack) {
    // A branch begins far away, and each of these would miss the cache after the other.
    if (const std::size_t far = stack + 96; far < stacks.size() && stacks[far].caller + 1 != far)
      __builtin_prefetch(&call_of[stacks[far].caller]);
    if (const std::size_t near = stack + 48; near < stacks.size() && stacks[near].caller + 1 != near)
      tree.prefetch(call_of[stacks[near].caller]);
    if (call_of[stack] == 0) continue;
    CallId call = call_of[stacks[stack].caller];
    for (const profile::SourceLine& line : locations[stacks[stack].location].lines)
      call = tree.child(call, renumbered.empty() ? line.function : renumbered[line.function]).node;
    call_of[stack] = call;
  }
  return call_of;
}

CallTree::CallTree(const profile::Profile& profile, const std::vector<profile::Tally>& tallies) {
  profile::TreeIndex<Call> index(calls_);
  call_of_stack_ = add_calls(profile, tallies, index);
}

CallTree::Busy CallTree::busy(std::span<const profile::Tally> tallies, profile::States states, double fewest) const {
  profile::TreeSums sums;
  for (const profile::Tally& tally : tallies)
    if (is_in(states, tally)) sums.add(call_of(tally.stack), tally.periods);
  Busy busy;
  std::move(sums).visit(calls_, [&](CallId call, std::uint64_t self, std::uint64_t total) {
    if (call == 0) return;
    if (static_cast<double>(total) >= fewest)
      busy.calls.push_back({call, self, total});
    else
      ++busy.others;
  });
  std::ranges::reverse(busy.calls);
  return busy;
}

std::vector<FunctionTotals> function_totals(const profile::Profile& profile, profile::States states) {
  const std::vector<std::uint64_t> in_stacks = profile::total_periods_of_functions(profile, states);
  std::vector<FunctionTotals> totals(profile.functions.size());
  for (profile::FunctionId id = 0; id < totals.size(); ++id)
    totals[id] = {id, 0, in_stacks[id] + (id < profile.time_in_callers.size() ? profile.time_in_callers[id] : 0)};
  for (const profile::Tally& tally : profile.tallies)
    if (is_in(states, tally)) totals[profile.innermost(tally).function].self += tally.periods;
  std::erase_if(totals, [](const FunctionTotals& function) { return function.total == 0; });
  std::ranges::sort(totals, [&](const FunctionTotals& a, const FunctionTotals& b) {
    return std::tie(b.self, b.total, profile.functions[a.function].name, a.function) <
           std::tie(a.self, a.total, profile.functions[b.function].name, b.function);
  });
  return totals;
}

}  // namespace skewless::analysis
