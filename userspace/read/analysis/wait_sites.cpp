#include "read/analysis/wait_sites.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "core/base/strings.h"
#include "read/analysis/wait_names.h"

namespace skewless::analysis {
namespace {

// Of all waiting that is neither idle nor for a child. A site with less has not held anything up.
constexpr double kLeastShareToRankFirst = 0.05;

struct Sums {
  WaitSite site;
  std::set<profile::TaskId> tasks;
  WakerSums wakers;
  std::map<std::vector<profile::FunctionId>, double> callers;

  void add(const profile::WaitTally& tally, const WaitCause& cause) {
    site.count += tally.count;
    site.blocked_ns += tally.blocked_ns;
    site.runnable_ns += tally.runnable_ns;
    site.throttled_ns += tally.throttled ? tally.runnable_ns : 0;
    // A lock that is never released has no waker.
    site.for_work_ns += cause.ended_by_work || cause.awaited == Awaited::work ? tally.total_ns() : 0;
    site.longest = std::max(site.longest, tally.longest);
    if (tally.of_task)
      site.threads["[tasks]"] = 1;
    else
      tasks.insert(tally.task);
    callers[cause.callers] += tally.total_ns();
    wakers.add(cause, tally.total_ns());
  }

  WaitSite finish(const profile::Waits& waits) {
    for (const profile::TaskId task : tasks) ++site.threads[waits.tasks[task].name];
    site.callers = std::ranges::max_element(callers, {}, [](const auto& entry) { return entry.second; })->first;
    site.wakers = wakers.chief_first();
    return std::move(site);
  }
};

// The paths of calls that lead to one place.
struct PlaceUses {
  using Callers = std::vector<profile::FunctionId>;  // nearest first
  std::map<Callers, std::vector<std::size_t>> tallies;
  std::map<profile::FunctionId, std::size_t> paths_through;
  std::set<profile::FunctionId> on_idle_path;

  void add(const Callers& callers, std::size_t tally, bool idle) {
    std::vector<std::size_t>& alike = tallies[callers];
    if (alike.empty())
      for (const profile::FunctionId caller : std::set(callers.begin(), callers.end())) ++paths_through[caller];
    alike.push_back(tally);
    if (idle) on_idle_path.insert(callers.begin(), callers.end());
  }

  // An idle path is told from every other, and the rest only from the idle ones. A caller with a symbol is preferred.
  std::optional<profile::FunctionId> telling(const profile::Profile& profile, const Callers& callers, bool idle) const {
    std::optional<profile::FunctionId> unnamed;
    for (const profile::FunctionId caller : callers) {
      if (idle ? paths_through.at(caller) > 1 : on_idle_path.contains(caller)) continue;
      if (!contains(profile.functions[caller].name, "+0x")) return caller;
      if (!unnamed) unnamed = caller;
    }
    return unnamed;
  }
};

// Where a function that idle threads wait in has several uses, a row for all of them would hide one that hangs.
void tell_uses_apart(const profile::Profile& profile, const std::vector<Idle>& idle, std::vector<WaitCause>& causes) {
  CallSites sites(profile);
  std::map<std::pair<profile::FunctionId, std::uint32_t>, PlaceUses> places;
  for (std::size_t i = 0; i < causes.size(); ++i)
    if (const profile::WaitTally& tally = profile.waits.tallies[i]; tally.blocks)
      places[{causes[i].place.function, causes[i].place.line}].add(sites.of(tally.stack, kCallersThatNameAWait).callers,
                                                                   i, idle[i] != Idle::no);
  for (const auto& [place, uses] : places) {
    if (uses.tallies.size() < 2 || uses.on_idle_path.empty()) continue;
    for (const auto& [callers, tallies] : uses.tallies)
      for (const std::size_t i : tallies)
        if (!causes[i].under) causes[i].under = uses.telling(profile, callers, idle[i] != Idle::no);
  }
}

void rank(std::vector<WaitSite>& all) {
  double not_idle = 0;
  for (const WaitSite& site : all) not_idle += site.idle || site.kind == WaitKind::child ? 0 : site.total_ns();
  std::ranges::stable_sort(all, std::greater{}, [&](const WaitSite& site) {
    // A wait for a child is never ranked first: whatever delayed the child has a site of its own.
    const bool held_up = !site.idle && site.kind != WaitKind::child && site.for_work_ns >= site.total_ns() / 4 &&
                         site.total_ns() >= kLeastShareToRankFirst * not_idle;
    return std::tuple(!site.idle, held_up, site.total_ns());
  });
}

}  // namespace

void WakerSums::add(const WaitCause& cause, double ns) {
  if (cause.waker.empty()) return;
  const Waker first{cause.waker, cause.waker_function, cause.waker_place};
  wakers_.try_emplace({cause.waker, cause.waker_function}, first).first->second.total_ns += ns;
}

std::vector<Waker> WakerSums::chief_first() const {
  std::vector<Waker> all;
  all.reserve(wakers_.size());
  for (const auto& [names, waker] : wakers_) all.push_back(waker);
  std::ranges::stable_sort(all, std::greater{}, &Waker::total_ns);
  return all;
}

std::vector<WaitSite> wait_sites(const profile::Profile& profile) {
  std::vector<WaitCause> causes = wait_causes(profile);
  const std::vector<Idle> idle = idle_waits(profile, causes);
  tell_uses_apart(profile, idle, causes);
  using Key = std::tuple<profile::FunctionId, std::uint32_t, std::optional<profile::FunctionId>, WaitKind, Idle>;
  std::map<Key, Sums> sums;
  const auto add = [&](const profile::WaitTally& tally, const WaitCause& cause, Idle verdict) {
    if (tally.total_ns() <= 0) return;
    WaitSite site{.place = cause.place,
                  .under = cause.under,
                  .kind = cause.kind,
                  .idle = verdict != Idle::no,
                  .presumed = verdict == Idle::presumed};
    if (site.kind == WaitKind::cpu) site.place.line = 0;
    const Key key(site.place.function, site.place.line, site.under, site.kind, verdict);
    sums.try_emplace(key, Sums{std::move(site)}).first->second.add(tally, cause);
  };
  std::set<std::uint32_t> with_tasks;  // programs
  for (const profile::WaitTally& tally : profile.waits.tallies)
    if (tally.of_task) with_tasks.insert(profile.waits.tasks[tally.task].program);
  for (std::size_t i = 0; i < causes.size(); ++i) {
    profile::WaitTally tally = profile.waits.tallies[i];
    const bool stands_in =
        is_stand_in(profile, tally, causes[i], with_tasks.contains(profile.waits.tasks[tally.task].program));
    if (idle[i] != Idle::no || stands_in) {
      // Once it is woken, a thread has something to do.
      profile::WaitTally woken = tally;
      woken.blocked_ns = tally.runnable_ns = 0;
      woken.longest = tally.longest_runnable;
      add(woken, {.kind = WaitKind::cpu, .place = causes[i].place, .callers = causes[i].callers}, Idle::no);
    }
    if (!stands_in) add(tally, causes[i], idle[i]);
  }
  std::vector<WaitSite> all;
  all.reserve(sums.size());
  for (auto& [key, sum] : sums) all.push_back(sum.finish(profile.waits));
  rank(all);
  return all;
}

}  // namespace skewless::analysis
