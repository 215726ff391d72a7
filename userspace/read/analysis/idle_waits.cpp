#include "read/analysis/wait_causes.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "core/base/path_tree.h"
#include "read/analysis/wait_names.h"

namespace skewless::analysis {
namespace {

using profile::TaskId;
using recording::WakerKind;

// The share of its life that a thread must spend in one wait to count as idle: alone, and as one of a pool.
constexpr double kIdleShareAlone = 0.9;
constexpr double kIdleShareInPool = 0.5;
// The share of a wait's time that one kind of waker must end to explain it.
constexpr double kTellingShare = 0.25;

// All the waits with one path of calls, which is what tells apart the uses of a function that waits for many things.
struct Path {
  const WaitCause* cause = nullptr;  // of any of them
  std::size_t depth = 0;
  std::vector<std::size_t> tallies;
  std::map<TaskId, double> waited;
  double total = 0;
  bool idle = false;
};

class Judge {
 public:
  Judge(const profile::Profile& profile, const std::vector<WaitCause>& causes)
      : profile_(profile), waits_(profile.waits), causes_(causes) {
    for (std::size_t i = 0; i < causes.size(); ++i) add(i);
    for (auto& [key, path] : paths_) path.idle = is_idle(path);
    keep_outermost();
  }

  std::vector<Idle> verdicts() const {
    std::vector<Idle> idle(causes_.size(), Idle::no);
    for (const auto& [key, path] : paths_) {
      if (!path.idle) continue;
      const bool shown = is_for_clients(path) || is_served(path) || is_the_runtimes_own(path);
      for (const std::size_t tally : path.tallies) idle[tally] = shown ? Idle::yes : Idle::presumed;
    }
    for (std::size_t i = 0; i < idle.size(); ++i)
      if (waits_.tallies[i].of_task) idle[i] = is_task_idle(waits_.tallies[i], causes_[i]);
    return idle;
  }

 private:
  void add(std::size_t index) {
    const profile::WaitTally& tally = waits_.tallies[index];
    const WaitCause& cause = causes_[index];
    const std::uint32_t program = waits_.tasks[tally.task].program;
    if (cause.in_user_code) with_user_code_.insert(program);
    if (cause.awaited == Awaited::work || tally.of_task) return;
    if (cause.ended_by_kill || !tally.outside_waker.empty()) maybe_told_to_end_.insert(program);
    if (tally.unfiltered_blocked_ns <= 0) return;
    std::uint32_t node = 0;
    std::size_t depth = 0;
    for (profile::StackId stack = tally.walked; stack != 0; stack = profile_.stacks[stack].caller) {
      const std::vector<profile::SourceLine>& lines = profile_.top_lines(stack);
      if (profile_.functions[lines.front().function].kind == profile::CodeKind::kernel) continue;
      for (auto line = lines.rbegin(); line != lines.rend(); ++line) node = nodes_.child(node, line->function).node;
      depth += lines.size();
    }
    Path& path = paths_.try_emplace({node, cause.user_line, cause.awaited}, Path{&cause, depth}).first->second;
    path.tallies.push_back(index);
    path.waited[tally.task] += tally.unfiltered_blocked_ns;
    path.total += tally.unfiltered_blocked_ns;
  }

  double life_of(TaskId id) const {
    const profile::Task& task = waits_.tasks[id];
    const Nanos end = task.end == 0 ? profile_.end : std::min(task.end, profile_.end);
    return static_cast<double>(end - std::max(task.start, profile_.start));
  }

  template <typename Test>
  double time_of(const Path& path, const Test& passes) const {
    double time = 0;
    for (const std::size_t i : path.tallies)
      time += passes(waits_.tallies[i], causes_[i]) ? waits_.tallies[i].unfiltered_blocked_ns : 0;
    return time;
  }

  bool is_served(const Path& path) const {
    return time_of(path, [](const auto&, const WaitCause& cause) { return cause.ended_by_work; }) >=
           kTellingShare * path.total;
  }

  // On a connection that was accepted, it is the other end that asks.
  bool is_for_clients(const Path& path) const {
    const auto is_accepted = [](const profile::WaitTally& tally, const auto&) { return tally.for_client; };
    return path.cause->awaited == Awaited::client || 2 * time_of(path, is_accepted) > path.total;
  }

  // Threads that wake each other where they all wait take turns at something. The idle threads of a pool may also pass
  // a wake-up on, but then none of them is away for long enough to have held what the others waited for.
  bool is_contended(const Path& path) const {
    const double by_peers = time_of(path, [&](const profile::WaitTally& tally, const WaitCause& cause) {
      return path.waited.contains(tally.waker) && !cause.ended_by_exit;
    });
    double away = 0;
    for (const auto& [task, time] : path.waited) away += life_of(task) - time;
    return by_peers >= kTellingShare * path.total && 2 * away >= by_peers / static_cast<double>(path.waited.size());
  }

  // A command that comes to an end by itself had something to get done, unlike a server and the workers that it forks.
  bool holds_up_a_command(const Path& path) const {
    if (path.cause->awaited != Awaited::connection && path.cause->awaited != Awaited::any_event) return false;
    const double time = time_of(path, [&](const profile::WaitTally& tally, const WaitCause&) {
      constexpr std::int32_t kFirstStatusOfASignal = 129;
      const profile::Task& task = waits_.tasks[tally.task];
      const profile::Program& program = waits_.programs[task.program];
      return program.start != 0 && !program.is_fork && program.exited() &&
             program.exit_status < kFirstStatusOfASignal && !maybe_told_to_end_.contains(task.program) &&
             (tally.waker_kind == WakerKind::network || task.tid == program.pid);
    });
    return time >= kTellingShare * path.total;
  }

  // Where no wait shows the user's code, its frames may just be missing.
  bool is_the_runtimes_own(const Path& path) const {
    return !path.cause->in_user_code && std::ranges::any_of(path.waited, [&](const auto& entry) {
      return with_user_code_.contains(waits_.tasks[entry.first].program);
    });
  }

  bool is_idle(const Path& path) const {
    const Awaited awaited = path.cause->awaited;
    if (awaited == Awaited::client) return true;
    if (holds_up_a_command(path)) return false;
    if (is_for_clients(path)) return true;
    if (awaited != Awaited::child && is_the_runtimes_own(path)) return true;
    if (path.cause->in_user_code && is_contended(path)) return false;
    if (awaited == Awaited::connection && is_served(path)) return false;
    const auto ended_by = [&](WakerKind kind) {
      return time_of(path, [&](const profile::WaitTally& tally, const auto&) { return tally.waker_kind == kind; });
    };
    if (awaited == Awaited::any_event && ended_by(WakerKind::network) >= kTellingShare * path.total) return true;
    // No work can end a sleep, so its thread is not waiting for any, whether or not the capture sees it run out.
    if (awaited == Awaited::time) return false;
    const double share = path.waited.size() > 1 ? kIdleShareInPool : kIdleShareAlone;
    return std::ranges::any_of(path.waited,
                               [&](const auto& entry) { return entry.second >= share * life_of(entry.first); });
  }

  // A thread gets its work in one place. Where it waits deeper in its calls, it is in the middle of that work.
  void keep_outermost() {
    std::map<TaskId, std::size_t> gets_work_at;
    for (const auto& [key, path] : paths_) {
      if (!path.idle || !path.cause->in_user_code || path.cause->awaited == Awaited::child || !is_served(path))
        continue;
      for (const auto& [task, time] : path.waited) {
        std::size_t& depth = gets_work_at.try_emplace(task, path.depth).first->second;
        depth = std::min(depth, path.depth);
      }
    }
    for (auto& [key, path] : paths_) {
      if (!path.cause->in_user_code || path.cause->awaited == Awaited::client) continue;
      double at_work = 0;
      for (const auto& [task, time] : path.waited)
        if (const auto outer = gets_work_at.find(task); outer != gets_work_at.end() && outer->second < path.depth)
          at_work += time;
      if (2 * at_work > path.total) path.idle = false;
    }
  }

  const profile::Profile& profile_;
  const profile::Waits& waits_;
  const std::vector<WaitCause>& causes_;
  PathTree nodes_;                                                           // innermost function first
  std::map<std::tuple<std::uint32_t, std::uint32_t, Awaited>, Path> paths_;  // by node and line
  std::set<std::uint32_t> with_user_code_;                                   // programs
  std::set<std::uint32_t> maybe_told_to_end_;
};

}  // namespace

std::vector<Idle> idle_waits(const profile::Profile& profile, const std::vector<WaitCause>& causes) {
  return Judge(profile, causes).verdicts();
}

}  // namespace skewless::analysis
