#include "analysis/breakdown.h"

#include <algorithm>
#include <set>

namespace skewless::analysis {
namespace {

std::vector<Share> largest_first(const std::map<std::uint32_t, std::uint64_t>& periods) {
  std::vector<Share> shares;
  for (const auto& [id, count] : periods)
    if (count > 0) shares.push_back({id, count});
  std::ranges::stable_sort(shares, std::greater{}, &Share::periods);
  return shares;
}

}  // namespace

std::vector<Share> by_process(const profile::Profile& profile) {
  std::map<std::uint32_t, std::uint64_t> periods;
  for (const profile::Thread& thread : profile.threads) periods[thread.process] += thread.periods;
  return largest_first(periods);
}

std::vector<Share> by_thread(const profile::Profile& profile) {
  std::map<std::uint32_t, std::uint64_t> periods;
  for (profile::ThreadId id = 0; id < profile.threads.size(); ++id) periods[id] = profile.threads[id].periods;
  return largest_first(periods);
}

std::vector<Share> callers_of(const profile::Profile& profile, const CallTree& tree, const std::string& name) {
  const std::vector<Call>& calls = tree.calls();
  std::vector<bool> wanted;
  wanted.reserve(profile.functions.size());
  for (const profile::Function& function : profile.functions) wanted.push_back(function.is_called(name));
  std::map<std::uint32_t, std::uint64_t> periods;
  for (const Call& leaf : calls) {
    if (leaf.self == 0) continue;
    std::set<profile::FunctionId> callers;
    for (const Call* call = &leaf; call->caller != 0; call = &calls[call->caller])
      if (wanted[call->function]) callers.insert(calls[call->caller].function);
    for (const profile::FunctionId caller : callers) periods[caller] += leaf.self;
  }
  return largest_first(periods);
}

std::vector<LibraryShare> by_library(const profile::Profile& profile) {
  std::map<std::string_view, std::uint64_t> periods;
  for (const profile::Tally& tally : profile.tallies) {
    const profile::Function& function = profile.functions[profile.innermost(tally).function];
    periods[function.is_label() ? function.name : function.library] += tally.periods;
  }
  std::vector<LibraryShare> shares;
  shares.reserve(periods.size());
  for (const auto& [name, count] : periods) shares.push_back({std::string(name), count});
  std::ranges::stable_sort(shares, std::greater{}, &LibraryShare::self);
  return shares;
}

std::vector<LineShare> by_line(const profile::Profile& profile) {
  std::map<std::tuple<profile::FunctionId, profile::FileId, std::uint32_t>, std::uint64_t> periods;
  for (const profile::Tally& tally : profile.tallies) {
    const profile::SourceLine& line = profile.innermost(tally);
    if (line.file != 0 && line.line != 0) periods[{line.function, line.file, line.line}] += tally.periods;
  }
  std::vector<LineShare> shares;
  shares.reserve(periods.size());
  for (const auto& [key, count] : periods)
    shares.push_back({{std::get<0>(key), std::get<1>(key), std::get<2>(key)}, count});
  std::ranges::stable_sort(shares, std::greater{}, &LineShare::self);
  return shares;
}

}  // namespace skewless::analysis
