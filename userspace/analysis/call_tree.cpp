#include "analysis/call_tree.h"

#include <algorithm>

#include "base/id_map.h"

namespace skewless::analysis {

CallTree::CallTree(const profile::Profile& profile) : profile_(profile), call_of_stack_(profile.stacks.size()) {
  std::vector<bool> sampled(profile.stacks.size());
  for (const profile::Tally& tally : profile.tallies)
    for (profile::StackId stack = tally.stack; stack != 0 && !sampled[stack]; stack = profile.stacks[stack].caller)
      sampled[stack] = true;

  IdMap<std::uint64_t, CallId> known;
  for (profile::StackId stack = 1; stack < profile.stacks.size(); ++stack) {
    if (!sampled[stack]) continue;
    CallId call = call_of_stack_[profile.stacks[stack].caller];
    for (const profile::SourceLine& line : profile.locations[profile.stacks[stack].location].lines) {
      const auto [found, is_new] = known.try_emplace(profile::pair_key(call, line.function), profile::next_id(calls_));
      if (is_new) calls_.push_back({.caller = call, .function = line.function});
      call = found->second;
    }
    call_of_stack_[stack] = call;
  }

  for (const profile::Tally& tally : profile.tallies) calls_[call_of(tally.stack)].self += tally.periods;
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
  const std::vector<std::vector<CallId>> below = callees();
  // Depth first, knowing which functions are on the path. No recursion: the recording decides how deep it goes.
  std::vector<std::uint32_t> on_path(totals.size());
  std::vector<std::pair<CallId, std::size_t>> path{{0, 0}};
  while (!path.empty()) {
    auto& [id, visited] = path.back();
    if (visited == below[id].size()) {
      if (id != 0) --on_path[calls_[id].function];
      path.pop_back();
      continue;
    }
    const CallId next = below[id][visited++];
    const Call& call = calls_[next];
    FunctionTotals& function = totals[call.function];
    function.function = call.function;
    function.self += call.self;
    if (on_path[call.function]++ == 0) function.total += call.total;
    path.emplace_back(next, 0);
  }
  std::erase_if(totals, [](const FunctionTotals& function) { return function.total == 0; });
  std::ranges::sort(totals, [&](const FunctionTotals& a, const FunctionTotals& b) {
    return std::tie(b.self, b.total, profile_.functions[a.function].name, a.function) <
           std::tie(a.self, a.total, profile_.functions[b.function].name, b.function);
  });
  return totals;
}

}  // namespace skewless::analysis
