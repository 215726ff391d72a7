#include "read/analysis/call_tree.h"

#include <algorithm>

#include "core/base/path_tree.h"

namespace skewless::analysis {

CallTree::CallTree(const profile::Profile& profile, const std::vector<profile::Tally>& tallies)
    : profile_(profile), call_of_stack_(profile.stacks.size()) {
  std::vector<bool> sampled(profile.stacks.size());
  std::size_t most_calls = 1;
  for (const profile::Tally& tally : tallies) {
    for (profile::StackId stack = tally.stack; stack != 0 && !sampled[stack]; stack = profile.stacks[stack].caller) {
      sampled[stack] = true;
      most_calls += profile.locations[profile.stacks[stack].location].lines.size();
    }
  }
  calls_.reserve(most_calls);  // growing would need room for two copies

  PathTree known;
  for (profile::StackId stack = 1; stack < profile.stacks.size(); ++stack) {
    if (!sampled[stack]) continue;
    CallId call = call_of_stack_[profile.stacks[stack].caller];
    for (const profile::SourceLine& line : profile.locations[profile.stacks[stack].location].lines) {
      const auto [callee, is_new] = known.child(call, line.function);
      if (is_new) calls_.push_back({.caller = call, .function = line.function});
      call = callee;
    }
    call_of_stack_[stack] = call;
  }

  for (const profile::Tally& tally : tallies) calls_[call_of(tally.stack)].self += tally.periods;
  for (CallId id = profile::next_id(calls_) - 1; id > 0; --id) {
    calls_[id].total += calls_[id].self;
    calls_[calls_[id].caller].total += calls_[id].total;
  }
}

std::vector<std::vector<CallId>> CallTree::callees() const {
  std::vector<std::vector<CallId>> callees(calls_.size());
  for (CallId id = 1; id < calls_.size(); ++id) callees[calls_[id].caller].push_back(id);
  for (std::vector<CallId>& ids : callees)
    std::ranges::sort(ids,
                      [&](CallId a, CallId b) { return std::tie(calls_[b].total, a) < std::tie(calls_[a].total, b); });
  return callees;
}

std::vector<FunctionTotals> CallTree::functions() const {
  std::vector<FunctionTotals> totals(profile_.functions.size());
  std::vector<CallId> first_callee(calls_.size());
  std::vector<CallId> next_sibling(calls_.size());
  for (CallId id = 1; id < calls_.size(); ++id) next_sibling[id] = std::exchange(first_callee[calls_[id].caller], id);
  // Depth first, knowing which functions are on the path. No recursion: the recording decides how deep it goes.
  std::vector<std::uint32_t> on_path(totals.size());
  for (CallId id = first_callee[0]; id != 0;) {
    const Call& call = calls_[id];
    FunctionTotals& function = totals[call.function];
    function.function = call.function;
    function.self += call.self;
    if (on_path[call.function]++ == 0) function.total += call.total;
    CallId next = first_callee[id];
    for (; next == 0 && id != 0; id = calls_[id].caller) {
      --on_path[calls_[id].function];
      next = next_sibling[id];
    }
    id = next;
  }
  std::erase_if(totals, [](const FunctionTotals& function) { return function.total == 0; });
  std::ranges::sort(totals, [&](const FunctionTotals& a, const FunctionTotals& b) {
    return std::tie(b.self, b.total, profile_.functions[a.function].name, a.function) <
           std::tie(a.self, a.total, profile_.functions[b.function].name, b.function);
  });
  return totals;
}

}  // namespace skewless::analysis
