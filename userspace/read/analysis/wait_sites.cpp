#include "read/analysis/wait_sites.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "read/analysis/idle_waits.h"

namespace skewless::analysis {
namespace sites {
namespace {

// Of all waiting that is neither idle nor for a child. A site with less has not held anything up.
constexpr double kLeastShareToRankFirst = 0.05;

struct Sums {
  WaitSite site;
  std::set<profile::TaskId> tasks;
  std::map<std::pair<std::string, std::string>, Waker> wakers;
  std::map<std::vector<profile::FunctionId>, double> callers;

  void add(const profile::WaitTally& tally, const WaitCause& cause) {
    site.count += tally.count;
    site.blocked_ns += tally.blocked_ns;
    site.runnable_ns += tally.runnable_ns;
    site.throttled_ns += tally.throttled ? tally.runnable_ns : 0;
    // A lock that is never released has no waker.
    site.for_work_ns += cause.ended_by_work || cause.awaited == Awaited::work ? tally.total_ns() : 0;
    site.longest = std::max(site.longest, tally.longest);
    tasks.insert(tally.task);
    callers[cause.callers] += tally.total_ns();
    if (cause.waker.empty()) return;
    const Waker first{cause.waker, cause.waker_function, cause.waker_place};
    wakers.try_emplace({cause.waker, cause.waker_function}, first).first->second.total_ns += tally.total_ns();
  }

  WaitSite finish(const profile::Waits& waits) {
    for (const profile::TaskId task : tasks) ++site.threads[waits.tasks[task].name];
    site.callers = std::ranges::max_element(callers, {}, [](const auto& entry) { return entry.second; })->first;
    for (auto& [names, waker] : wakers) site.wakers.push_back(std::move(waker));
    std::ranges::stable_sort(site.wakers, std::greater{}, &Waker::total_ns);
    return std::move(site);
  }
};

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
}  // namespace sites

std::vector<WaitSite> wait_sites(const profile::Profile& profile) {
  const std::vector<WaitCause> causes = wait_causes(profile);
  const std::vector<bool> idle = idle_waits(profile, causes);
  using Key = std::tuple<profile::FunctionId, std::uint32_t, std::optional<profile::FunctionId>, WaitKind, bool>;
  std::map<Key, sites::Sums> sums;
  const auto add = [&](const profile::WaitTally& tally, const WaitCause& cause, bool is_idle) {
    if (tally.total_ns() <= 0) return;
    WaitSite site{.place = cause.place, .under = cause.under, .kind = cause.kind, .idle = is_idle};
    if (site.kind == WaitKind::cpu) site.place.line = 0;
    const Key key(site.place.function, site.place.line, site.under, site.kind, site.idle);
    sums.try_emplace(key, sites::Sums{std::move(site)}).first->second.add(tally, cause);
  };
  for (std::size_t i = 0; i < causes.size(); ++i) {
    profile::WaitTally tally = profile.waits.tallies[i];
    if (idle[i]) {
      // Once it is woken, a thread has something to do.
      profile::WaitTally woken = tally;
      woken.blocked_ns = tally.runnable_ns = 0;
      woken.longest = tally.longest_runnable;
      add(woken, {.kind = WaitKind::cpu, .place = causes[i].place, .callers = causes[i].callers}, false);
    }
    add(tally, causes[i], idle[i]);
  }
  std::vector<WaitSite> all;
  all.reserve(sums.size());
  for (auto& [key, sum] : sums) all.push_back(sum.finish(profile.waits));
  sites::rank(all);
  return all;
}

}  // namespace skewless::analysis
