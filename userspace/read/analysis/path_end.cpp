#include "read/analysis/path_end.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "core/base/error.h"

namespace skewless::analysis {
namespace {

using profile::kNoTask;
using profile::Task;
using profile::TaskId;

// When a thread was last seen outside the kernel, which one that is being killed never is.
Nanos last_worked(const profile::Profile& profile, const Task& task) {
  for (auto run = task.runs.rbegin(); run != task.runs.rend(); ++run)
    if (profile.functions[profile.top_lines(run->stack).front().function].kind != profile::CodeKind::kernel)
      return run->time;
  return 0;
}

// Likewise, when it last came back from a wait that its death did not cut short.
Nanos last_woke(const profile::Waits& waits, const std::vector<WaitCause>& causes, const Task& task) {
  for (auto wait = task.waits.rbegin(); wait != task.waits.rend(); ++wait)
    if (causes[wait->tally].awaited != Awaited::work &&
        (waits.tallies[wait->tally].waker_kind == recording::WakerKind::timer || causes[wait->tally].ended_by_work))
      return wait->woken;
  return 0;
}

struct Activity {
  double all = 0;
  double in_user_code = 0;
};

// The time for which each thread ran, or was held up.
std::vector<Activity> activities(const profile::Profile& profile, const std::vector<WaitCause>& causes) {
  std::vector<Activity> of_task(profile.waits.tasks.size());
  const auto add = [&](TaskId task, double time, bool in_user_code) {
    of_task[task].all += time;
    of_task[task].in_user_code += in_user_code ? time : 0;
  };
  const std::vector<Idle> idle = idle_waits(profile, causes);
  for (std::size_t i = 0; i < causes.size(); ++i) {
    const profile::WaitTally& tally = profile.waits.tallies[i];
    const bool sleeps_on = causes[i].awaited == Awaited::time && tally.unfinished;
    if (idle[i] == Idle::no && !sleeps_on && !tally.of_task) add(tally.task, tally.total_ns(), causes[i].in_user_code);
  }
  CallSites sites(profile);
  for (TaskId id = 0; id < of_task.size(); ++id) {
    std::map<profile::StackId, double> periods;
    for (const profile::TimedRun& run : profile.waits.tasks[id].runs)
      if (profile.start <= run.time && run.time < profile.end) periods[run.stack] += run.periods;
    for (const auto& [stack, count] : periods)
      add(id, count * static_cast<double>(profile.period()), sites.of(stack).is_user_code);
  }
  return of_task;
}

[[noreturn]] void ask_for_thread(const profile::Waits& waits, const std::vector<TaskId>& busiest_first) {
  constexpr std::size_t kMostNamed = 5;
  std::vector<std::string> names;
  for (auto id = busiest_first.begin(); id != busiest_first.end() && names.size() < kMostNamed; ++id) {
    const Task& task = waits.tasks[*id];
    const std::string name = fmt::format("'{}' (pid {})", task.name, waits.programs[task.program].pid);
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  }
  fail_usage(
      "cannot tell where the critical path ends: the target did not exit during the capture, and no one thread did its "
      "work. Choose one with --thread, and --pid if need be. The busiest: {}.",
      fmt::join(names, ", "));
}

PathEnd end_in_busiest(const profile::Profile& profile, const std::vector<WaitCause>& causes,
                       std::vector<TaskId> shown) {
  constexpr double kShareOfOnlyWorker = 0.9;
  const std::vector<Activity> activity = activities(profile, causes);
  std::ranges::stable_sort(shown, std::greater{},
                           [&](TaskId id) { return std::pair(activity[id].in_user_code, activity[id].all); });
  double all = 0;
  for (const TaskId id : shown) all += activity[id].in_user_code;
  const bool works_alone = activity[shown[0]].in_user_code > kShareOfOnlyWorker * all;
  if (shown.size() > 1 && !works_alone && !profile.waits.threads_chosen) ask_for_thread(profile.waits, shown);
  const Nanos end = profile.waits.tasks[shown[0]].end;
  return {shown[0], end != 0 ? end : profile.account.end,
          shown.size() == 1              ? EndReason::chosen
          : profile.waits.threads_chosen ? EndReason::busiest
                                         : EndReason::only_worker};
}

}  // namespace

std::string_view name_of(EndReason reason) {
  return std::array{"ended_process", "main_thread", "exited_last", "chosen", "busiest", "only_worker"}.at(
      static_cast<std::size_t>(reason));
}

std::vector<PathEnd> program_ends(const profile::Profile& profile, const std::vector<WaitCause>& causes) {
  // A thread that is killed while it runs goes on until its CPU has been interrupted.
  constexpr Nanos kTimeToKill = kMillisecond;
  const profile::Waits& waits = profile.waits;
  std::vector<Nanos> worked(waits.programs.size());
  for (const Task& task : waits.tasks)
    worked[task.program] = std::max({worked[task.program], last_worked(profile, task), last_woke(waits, causes, task)});
  std::set<TaskId> killers;
  for (std::size_t i = 0; i < causes.size(); ++i)
    if (causes[i].ended_with_process) killers.insert(waits.tallies[i].waker);

  std::vector<PathEnd> all(waits.programs.size());
  for (TaskId id = 0; id < waits.tasks.size(); ++id) {
    const Task& task = waits.tasks[id];
    const profile::Program& program = waits.programs[task.program];
    if (program.end == 0 || program.called_exec) continue;
    PathEnd end{id, task.end != 0 ? task.end : program.end, EndReason::exited_last};
    if (task.tid == program.pid && end.time + kTimeToKill >= worked[task.program]) end.reason = EndReason::main_thread;
    if (killers.contains(id)) end.reason = EndReason::ended_process;
    PathEnd& best = all[task.program];
    if (best.task == kNoTask || std::pair(end.reason, best.time) < std::pair(best.reason, end.time)) best = end;
  }
  return all;
}

PathEnd path_end(const profile::Profile& profile, const std::vector<WaitCause>& causes,
                 const std::vector<PathEnd>& program_ends) {
  const profile::Waits& waits = profile.waits;
  std::vector<TaskId> shown;
  std::set<Pid> pids;
  for (TaskId id = 0; id < waits.tasks.size(); ++id) {
    if (!waits.tasks[id].thread) continue;
    shown.push_back(id);
    pids.insert(waits.programs[waits.tasks[id].program].pid);
  }
  if (shown.empty()) return {};

  // What a command started and left running did not hold it up.
  PathEnd last;
  for (const TaskId id : shown) {
    const Task& task = waits.tasks[id];
    const profile::Program& program = waits.programs[task.program];
    if (program.called_exec || pids.contains(program.parent)) continue;
    PathEnd end = program_ends[task.program];
    if (end.task == kNoTask || !waits.tasks[end.task].thread) {
      if (task.end == 0) return end_in_busiest(profile, causes, shown);
      end = {id, task.end, EndReason::exited_last};
    }
    if (end.time > last.time) last = end;
  }
  return last.task != kNoTask ? last : end_in_busiest(profile, causes, shown);
}

}  // namespace skewless::analysis
