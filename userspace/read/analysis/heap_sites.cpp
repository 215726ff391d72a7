#include "read/analysis/breakdown.h"

#include <algorithm>
#include <map>

namespace skewless::analysis {
namespace {

std::vector<HeapSite> most_bytes_first(std::map<std::uint32_t, HeapSite>&& found, profile::HeapMeasure order) {
  std::vector<HeapSite> sites;
  sites.reserve(found.size());
  for (auto& [key, site] : found) sites.push_back(std::move(site));
  std::ranges::stable_sort(sites, std::greater{}, [order](const HeapSite& site) {
    return std::tuple(order == profile::HeapMeasure::growth ? site.totals.growth.rate : 0, site.totals[order].bytes,
                      site.totals[profile::HeapMeasure::allocated].bytes);
  });
  return sites;
}

bool is_in_heap_of(profile::HeapMeasure measure, const profile::HeapTally& tally) {
  return tally.is_managed() == (measure == profile::HeapMeasure::managed);
}

}  // namespace

std::vector<HeapSite> heap_by_function(const profile::Profile& profile, profile::HeapMeasure order) {
  std::map<profile::FunctionId, HeapSite> sites;
  for (const profile::HeapTally& tally : profile.heap.tallies) {
    if (!is_in_heap_of(order, tally)) continue;
    const profile::FunctionId function = profile.top_lines(tally.stack).back().function;
    sites.try_emplace(function, HeapSite{{function}}).first->second.totals += tally.totals;
  }
  return most_bytes_first(std::move(sites), order);
}

std::vector<HeapSite> heap_by_stack(const profile::Profile& profile, profile::HeapMeasure order) {
  const CallTree tree(profile, profile.heap_tallies(profile::HeapMeasure::allocated, true));
  std::map<CallId, HeapSite> sites;
  for (const profile::HeapTally& tally : profile.heap.tallies)
    if (is_in_heap_of(order, tally)) sites[tree.call_of(tally.stack)].totals += tally.totals;
  for (auto& [innermost, site] : sites)
    for (CallId call = innermost; call != 0; call = tree.calls()[call].caller)
      site.functions.push_back(tree.calls()[call].function);
  return most_bytes_first(std::move(sites), order);
}

}  // namespace skewless::analysis
