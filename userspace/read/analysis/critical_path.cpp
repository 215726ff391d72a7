#include "read/analysis/critical_path.h"

#include <algorithm>
#include <map>
#include <unordered_map>

namespace skewless::analysis {
namespace {

using profile::kNoTask;
using profile::Task;
using profile::TaskId;
using profile::TimedWait;
using recording::ThreadState;

// Walks back through time, and looks at each wait once.
class Walker {
 public:
  // Fills in the steps and the inferred exits of a path that has its end.
  Walker(const profile::Profile& profile, const std::vector<WaitCause>& causes,
         const std::vector<PathEnd>& program_ends, CriticalPath& path)
      : profile_(profile), causes_(causes), program_ends_(program_ends), path_(path) {
    for (TaskId id = 0; id < tasks_.size(); ++id) {
      const Task& task = tasks_[id];
      by_tid_[task.tid].emplace(task.start, id);
      waits_left_.push_back(task.waits.size());
      if (program_ends[task.program].task == id) exits_[program_of(id).parent].emplace(task.end, id);
    }
  }

  void walk() {
    while (task_ != kNoTask && time_ > profile_.start) step_back();
    std::ranges::reverse(path_.steps);
  }

 private:
  struct Exit {
    Nanos time;
    TaskId task;
  };

  const profile::Program& program_of(TaskId id) const { return waits_.programs[tasks_[id].program]; }

  // Gives the present thread the time back to `start`.
  void add_step(Nanos start, ThreadState state, std::uint32_t tally = 0) {
    start = std::max({start, profile_.start, unseen_exit_ ? unseen_exit_->time : start});
    if (start >= time_) return;
    PathStep step{task_, start, std::min(std::exchange(time_, start), profile_.end), state, tally};
    if (step.length() <= 0) return;
    if (state != ThreadState::running) step.kind = state == ThreadState::blocked ? causes_[tally].kind : WaitKind::cpu;
    path_.steps.push_back(step);
  }

  void step_back() {
    if (unseen_exit_ && time_ <= unseen_exit_->time) {
      task_ = std::exchange(unseen_exit_, {})->task;
      path_.inferred_exits += time_ < profile_.end ? 1 : 0;
    }
    const Task& task = tasks_[task_];
    std::size_t& left = waits_left_[task_];
    while (left > 0 && task.waits[left - 1].start >= time_) --left;
    if (left == 0) {
      add_step(task.start, ThreadState::running);
      if (!unseen_exit_ || time_ > unseen_exit_->time) go_to_origin();
      return;
    }
    const TimedWait& wait = task.waits[--left];
    add_step(wait.end, ThreadState::running);
    add_step(wait.woken, ThreadState::preempted, wait.tally);
    if (waits_.tallies[wait.tally].waker == kNoTask || wait.woken != time_ || unseen_exit_)
      return add_step(wait.start, ThreadState::blocked, wait.tally);
    const Exit cause = cause_of_waking(wait);
    add_step(cause.time, ThreadState::blocked, wait.tally);
    task_ = cause.task;
  }

  // The last thread to go tells of its process's exit, and that may be one that nobody waited for.
  Exit cause_of_waking(const TimedWait& wait) const {
    const profile::WaitTally& tally = waits_.tallies[wait.tally];
    const std::uint32_t program = tasks_[tally.waker].program;
    const PathEnd& end = program_ends_[program];
    if (causes_[wait.tally].ended_by_exit && program != tasks_[tally.task].program && end.task != kNoTask &&
        end.task != tally.waker && end.time <= wait.woken)
      return {std::max(end.time, wait.start), end.task};
    return {wait.woken, tally.waker};
  }

  // The thread that had this tid just before `time`.
  TaskId owner_of(Pid tid, Nanos time) const {
    const auto owners = by_tid_.find(tid);
    if (owners == by_tid_.end()) return kNoTask;
    const auto after = owners->second.lower_bound(time);
    return after == owners->second.begin() ? kNoTask : std::prev(after)->second;
  }

  void go_to_origin() {
    const Task& task = tasks_[task_];
    unseen_exit_.reset();
    const TaskId before_exec = owner_of(task.tid, task.start);
    const bool by_exec = before_exec != kNoTask && program_of(before_exec).end == task.start;
    task_ = by_exec ? before_exec : owner_of(task.creator, task.start);
    if (!by_exec && task_ != kNoTask) unseen_exit_ = find_unseen_exit();
  }

  // A child that exits while its parent is busy wakes nobody, yet may be what the parent's next fork was waiting for.
  // Of those that ended since the parent last began to wait for one, the longest-lived is taken to be the cause.
  std::optional<Exit> find_unseen_exit() const {
    constexpr std::ptrdiff_t kMostLookedAt = 64;
    const std::vector<TimedWait>& waits = tasks_[task_].waits;
    const auto exits = exits_.find(program_of(task_).pid);
    if (exits == exits_.end()) return std::nullopt;
    const auto after = std::ranges::lower_bound(waits, time_, {}, &TimedWait::start);
    for (auto wait = after; wait != waits.begin() && after - wait < kMostLookedAt;) {
      const WaitCause& cause = causes_[(--wait)->tally];
      const TaskId waker = waits_.tallies[wait->tally].waker;
      if (waker != kNoTask && cause.kind != WaitKind::child) break;
      if (!cause.ended_by_exit) continue;
      TaskId longest = waker;
      auto exit = exits->second.lower_bound(wait->start);
      for (int i = 0; i < kMostLookedAt && exit != exits->second.end() && exit->first < time_; ++i, ++exit)
        if (program_of(exit->second).start < program_of(longest).start) longest = exit->second;
      if (longest == waker) break;
      return Exit{tasks_[longest].end, longest};
    }
    return std::nullopt;
  }

  const profile::Profile& profile_;
  const profile::Waits& waits_ = profile_.waits;
  const std::vector<Task>& tasks_ = waits_.tasks;
  const std::vector<WaitCause>& causes_;
  const std::vector<PathEnd>& program_ends_;
  CriticalPath& path_;
  std::unordered_map<Pid, std::multimap<Nanos, TaskId>> by_tid_;  // and by start
  std::unordered_map<Pid, std::multimap<Nanos, TaskId>> exits_;   // of processes, by parent and end
  std::vector<std::size_t> waits_left_;                           // by task
  TaskId task_ = path_.end.task;
  Nanos time_ = path_.end.time;
  std::optional<Exit> unseen_exit_;  // the path stays in the parent back to this
};

bool is_unfollowed(const PathStep& step) {
  return step.state == ThreadState::blocked &&
         (step.kind == WaitKind::sleep || step.kind == WaitKind::network || step.kind == WaitKind::poll);
}

void add(PathShare& share, const PathStep& step) {
  if (share.total() == 0) share.first = step.start;
  if (step.state == ThreadState::running) share.running += step.length();
  if (step.state == ThreadState::preempted) share.preempted += step.length();
  if (step.state == ThreadState::blocked) share.blocked += step.length();
  share.busy_ns += step.busy_ns;
}

}  // namespace

CriticalPath critical_path(const profile::Profile& profile) {
  const std::vector<WaitCause> causes = wait_causes(profile);
  const std::vector<PathEnd> ends = program_ends(profile, causes);
  CriticalPath found{.end = path_end(profile, causes, ends)};
  Walker(profile, causes, ends, found).walk();

  std::map<profile::StackId, Nanos> running;
  for (profile::TaskId id = 0; id < profile.waits.tasks.size(); ++id) {
    PathBystander bystander{id};
    auto step = found.steps.begin();
    for (const profile::TimedRun& run : profile.waits.tasks[id].runs) {
      if (step != found.steps.end() && step->end <= run.time)
        step = std::ranges::upper_bound(step, found.steps.end(), run.time, {}, &PathStep::end);
      if (step == found.steps.end()) break;
      if (run.time < step->start) continue;
      const Nanos time = std::min<Nanos>(run.periods * profile.period(), kSecond);
      step->busy_ns += static_cast<double>(time);
      if (step->task == id) running[run.stack] += time;
      if (step->task != id && is_unfollowed(*step)) bystander.running += time;
    }
    if (bystander.running > 0) found.meanwhile.push_back(bystander);
  }

  std::map<std::uint32_t, PathProgram> programs;
  std::map<std::pair<profile::FunctionId, std::optional<WaitKind>>, Nanos> functions;
  CallSites sites(profile);
  for (const auto& [stack, time] : running) functions[{sites.of(stack).place.function, std::nullopt}] += time;
  std::map<profile::ProcessId, std::uint32_t> first_of_merged;
  for (const PathStep& step : found.steps) {
    const profile::Task& task = profile.waits.tasks[step.task];
    const std::uint32_t program =
        task.thread ? first_of_merged.try_emplace(profile.threads[*task.thread].process, task.program).first->second
                    : task.program;
    programs[program].program = program;
    add(programs[program], step);
    add(found.whole, step);
    if (is_unfollowed(step)) found.unfollowed += step.length();
    if (step.state != recording::ThreadState::running)
      functions[{causes[step.tally].place.function, step.kind}] += step.length();
  }
  if (profile.account.waits.kept < profile.account.waits.seen) {
    found.unkept_waits = found.whole.running;
    for (const auto& [stack, time] : running) found.unkept_waits = std::max<Nanos>(found.unkept_waits - time, 0);
  }
  for (const auto& [id, program] : programs) found.programs.push_back(program);
  for (const auto& [key, time] : functions) found.functions.push_back({key.first, key.second, time});
  std::ranges::stable_sort(found.meanwhile, std::greater{}, &PathBystander::running);
  std::ranges::stable_sort(found.programs, std::greater{}, &PathShare::total);
  std::ranges::stable_sort(found.functions, std::greater{}, &PathFunction::time);
  return found;
}

}  // namespace skewless::analysis
