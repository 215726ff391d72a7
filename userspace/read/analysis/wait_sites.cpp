#include "read/analysis/wait_sites.h"

#include <algorithm>
#include <set>
#include <tuple>

namespace skewless::analysis {
namespace sites {
namespace {

// The share of its life that a thread must wait in one function to count as idle: alone, and as one of a pool.
constexpr double kIdleShareAlone = 0.9;
constexpr double kIdleShareInPool = 0.5;
// Of all waiting that is neither idle nor for a child. A site with less has not held anything up.
constexpr double kLeastShareToRankFirst = 0.05;

class IdleThreads {
 public:
  IdleThreads(const profile::Profile& profile, const std::vector<WaitCause>& causes) : profile_(profile) {
    for (std::size_t i = 0; i < causes.size(); ++i) {
      const profile::WaitTally& tally = profile.waits.tallies[i];
      if (causes[i].may_be_idle && tally.total_ns() > 0)
        waited_[causes[i].place.function][tally.task] += tally.total_ns();
    }
  }

  bool is_idle(profile::TaskId id, const WaitCause& cause) const {
    if (!cause.may_be_idle) return false;
    const profile::Task& task = profile_.waits.tasks[id];
    const Nanos life =
        (task.end == 0 ? profile_.end : std::min(task.end, profile_.end)) - std::max(task.start, profile_.start);
    const auto& threads = waited_.at(cause.place.function);
    return threads.at(id) >= (threads.size() > 1 ? kIdleShareInPool : kIdleShareAlone) * static_cast<double>(life);
  }

 private:
  const profile::Profile& profile_;
  std::map<profile::FunctionId, std::map<profile::TaskId, double>> waited_;
};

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
    site.ended_by_work_ns += cause.ended_by_work ? tally.total_ns() : 0;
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
    const bool held_up = !site.idle && site.kind != WaitKind::child && site.ended_by_work_ns >= site.total_ns() / 4 &&
                         site.total_ns() >= kLeastShareToRankFirst * not_idle;
    return std::tuple(!site.idle, held_up, site.total_ns());
  });
}

}  // namespace
}  // namespace sites

std::vector<WaitSite> wait_sites(const profile::Profile& profile) {
  const std::vector<WaitCause> causes = wait_causes(profile);
  const sites::IdleThreads idle_threads(profile, causes);
  std::map<std::tuple<profile::FunctionId, std::uint32_t, WaitKind, bool>, sites::Sums> sums;
  for (std::size_t i = 0; i < causes.size(); ++i) {
    const profile::WaitTally& tally = profile.waits.tallies[i];
    if (tally.total_ns() <= 0) continue;
    const WaitCause& cause = causes[i];
    WaitSite site{.place = cause.place, .kind = cause.kind, .idle = idle_threads.is_idle(tally.task, cause)};
    if (site.kind == WaitKind::cpu) site.place.line = 0;
    const std::tuple key(site.place.function, site.place.line, site.kind, site.idle);
    sums.try_emplace(key, sites::Sums{std::move(site)}).first->second.add(tally, cause);
  }
  std::vector<WaitSite> all;
  all.reserve(sums.size());
  for (auto& [key, sum] : sums) all.push_back(sum.finish(profile.waits));
  sites::rank(all);
  return all;
}

}  // namespace skewless::analysis
