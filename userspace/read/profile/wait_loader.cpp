#include "read/profile/wait_loader.h"

#include <algorithm>
#include <set>

#include "core/base/text.h"

namespace skewless::profile {
namespace {

// Two years: sums of a few cannot overflow, whatever a file says.
constexpr Nanos kLongestWait = Nanos{1} << 56;

Nanos sane_length(Nanos length) { return std::clamp<Nanos>(length, 0, kLongestWait); }
Nanos end_of(const recording::Wait& wait) { return wait.start + wait.blocked + wait.runnable; }

double scale_of(Nanos length, Nanos weight) {
  return length == 0 ? 0 : static_cast<double>(weight) / static_cast<double>(length);
}

void find_execs(std::vector<Program>& programs) {
  std::set<Pid> pids;
  std::set<std::pair<Pid, Nanos>> starts;
  std::set<std::pair<Pid, Nanos>> ends;
  for (const Program& program : programs) {
    pids.insert(program.pid);
    if (program.start != 0) starts.emplace(program.pid, program.start);
    if (program.end != 0) ends.emplace(program.pid, program.end);
  }
  for (Program& program : programs) {
    program.called_exec = !program.exited() && starts.contains({program.pid, program.end});
    program.is_fork = pids.contains(program.parent) && !ends.contains({program.pid, program.start});
  }
}

}  // namespace

WaitLoader::WaitLoader(const Catalog& catalog, const LoadOptions& options, const TaskIds& ids, Stacks& stacks,
                       Profile& profile)
    : options_(options),
      stacks_(stacks),
      profile_(profile),
      waits_(profile.waits),
      kept_(options.filters.kept_time(catalog.capture.start)),
      is_timed_(options.critical_path || (options.filters.slowest && !options.timeline)) {
  if (!catalog.capture.off_cpu && options.filters.marker.empty()) return;
  task_ids_ = ids.tasks;
  std::unordered_map<recording::ProcessId, std::uint32_t> programs;
  for (const auto& [id, process] : catalog.processes) {
    programs[id] = next_id(waits_.programs);
    waits_.programs.push_back({process.pid, process.parent, process.name, printable(shell_words(process.command)),
                               process.start, process.end, process.exit_status});
  }
  find_execs(waits_.programs);
  waits_.threads_chosen = static_cast<bool>(options.filters.thread);
  for (const auto& [id, thread] : catalog.threads) {
    const auto shown = ids.threads.find(id);
    waits_.tasks.push_back({programs.at(thread.process), thread.tid, thread.creator, thread.name, thread.start,
                            thread.end, shown != ids.threads.end() ? std::optional(shown->second) : std::nullopt});
  }
}

void WaitLoader::add(const recording::Sample& sample) {
  if (task_ids_.empty()) return;
  if (sample.state == recording::ThreadState::running) {
    if (!is_timed_) return;
    const StackId stack = stacks_.shown(stacks_.resolve(sample.stack, sample.time, sample.end, sample.state));
    waits_.tasks[task_ids_.at(sample.thread)].runs.push_back({sample.time, stack, sample.periods});
  } else if (!waits_.has_wakers) {
    recording::Wait wait{.thread = sample.thread, .start = sample.time, .stack = sample.stack, .stack_end = sample.end};
    const bool blocked = sample.state == recording::ThreadState::blocked;
    (blocked ? wait.blocked : wait.runnable) = (blocked ? wait.blocked_weight : wait.runnable_weight) =
        sane_length(sample.periods * profile_.period());
    keep(resolve(wait));
  }
}

// A recording with Wait records has each wait of a thread as a Sample too, so those counted from samples so far are
// dropped. Those of tasks have no samples, and stay.
void WaitLoader::drop_sampled_waits() {
  const std::vector<WaitTally> before = std::exchange(waits_.tallies, {});
  tally_ids_.clear();
  std::vector<std::uint32_t> new_ids(before.size());
  for (std::size_t id = 0; id < before.size(); ++id)
    if (before[id].of_task) new_ids[id] = tally_like(before[id]);
  for (TimedTaskWait& wait : waits_.task_waits) wait.tally = new_ids[wait.tally];
  for (Task& task : waits_.tasks) task.waits.clear();
}

void WaitLoader::add(const recording::Wait& wait) {
  if (task_ids_.empty()) return;
  if (!std::exchange(waits_.has_wakers, true)) drop_sampled_waits();
  if (!wait.unfinished && wait.start >= profile_.account.capture.start) {
    WaitCounts& counts = profile_.account.waits;
    ++counts.kept;
    counts.seen += 1 + std::uint64_t{wait.skipped};
    if (wait.blocked > 0 && wait.runnable == 0 && wait.waker_kind == recording::WakerKind::unknown)
      ++counts.without_wakeup;
  }
  Resolved resolved = resolve(wait);
  recording::Wait& whole = resolved.wait;
  const auto before = unfinished_.find(resolved.tally.task);
  if (before != unfinished_.end() && whole.start >= end_of(before->second.wait)) {
    const recording::Wait& piece = before->second.wait;
    if (whole.start == end_of(piece)) {
      whole.start = piece.start;
      for (const auto part : {&recording::Wait::blocked, &recording::Wait::runnable, &recording::Wait::blocked_weight,
                              &recording::Wait::runnable_weight})
        whole.*part = sane_length(whole.*part + piece.*part);
    } else {
      keep(std::move(before->second));
    }
    unfinished_.erase(before);
  }
  if (wait.unfinished) {
    unfinished_[resolved.tally.task] = resolved;
    return;
  }
  keep(std::move(resolved));
}

WaitLoader::Resolved WaitLoader::resolve(const recording::Wait& wait) {
  Resolved resolved{wait,
                    {.task = task_ids_.at(wait.thread),
                     .throttled = wait.throttled,
                     .unfinished = wait.unfinished,
                     .for_client = wait.for_client,
                     .waker_kind = wait.waker_kind,
                     .outside_waker = printable(wait.waker_name)}};
  recording::Wait& sane = resolved.wait;
  for (Nanos* length : {&sane.blocked, &sane.runnable, &sane.blocked_weight, &sane.runnable_weight})
    *length = sane_length(*length);
  WaitTally& tally = resolved.tally;
  tally.walked = stacks_.resolve(wait.stack, wait.start, wait.stack_end, recording::ThreadState::running);
  tally.stack = stacks_.shown(tally.walked);
  if (wait.waker == 0) return resolved;
  tally.waker = task_ids_.at(wait.waker);
  tally.waker_walked = stacks_.resolve(wait.waker_stack, wait.start + sane.blocked, wait.waker_stack_end,
                                       recording::ThreadState::running);
  tally.waker_stack = stacks_.shown(tally.waker_walked);
  return resolved;
}

std::uint32_t WaitLoader::tally_like(WaitTally like) {
  const auto [found, is_new] = tally_ids_.try_emplace(like.key(), next_id(waits_.tallies));
  if (is_new) waits_.tallies.push_back(std::move(like));
  return found->second;
}

Nanos WaitLoader::kept_length(recording::ThreadId thread, std::uint64_t task, TimeSpan span) const {
  span = span.within(kept_);
  if (!profile_.intervals) return span.length();
  Nanos length = 0;
  for (const TimeSpan part : profile_.intervals->kept_parts(thread, task, span)) length += part.length();
  return length;
}

bool WaitLoader::passes_filters(const WaitTally& tally) const {
  return waits_.tasks[tally.task].thread && options_.filters.states != States::running && stacks_.in_focus(tally.stack);
}

void WaitLoader::add(const recording::TaskWait& wait) {
  if (task_ids_.empty()) return;
  const TimeSpan span{wait.start, wait.start + sane_length(wait.length)};
  WaitTally like{.task = task_ids_.at(wait.thread), .blocks = !wait.runnable, .of_task = true};
  const auto [since, is_new] = task_waits_since_.try_emplace({like.task, wait.task}, span.from);
  if (!wait.goes_on) since.value() = span.from;
  // A wait that fills the capture, or the longest of segments, is taken never to end.
  like.unfinished = span.until - since->second >= std::min(profile_.account.duration(), 60 * kSecond) / 10 * 9;
  like.walked = stacks_.resolve(wait.stack, wait.start, wait.stack_end, recording::ThreadState::running);
  like.stack = stacks_.shown(like.walked);
  const std::uint32_t id = tally_like(std::move(like));
  WaitTally& tally = waits_.tallies[id];
  if (is_timed_) waits_.task_waits.push_back({wait.task, span.from, span.until, id});
  const Nanos within = kept_length(wait.thread, wait.task, span);
  if (within == 0 || !passes_filters(tally)) return;
  (tally.blocks ? tally.blocked_ns : tally.runnable_ns) += static_cast<double>(within);
  tally.count += wait.goes_on && !is_new ? 0 : 1;
  tally.longest = std::max(tally.longest, kept_length(wait.thread, wait.task, {since->second, span.until}));
}

void WaitLoader::add(const recording::Marker& marker) {
  if (task_ids_.empty() || !is_timed_ || marker.stack == 0 || marker.name != recording::kRequestMarker) return;
  const Nanos end = marker.time + std::max<Nanos>(marker.duration, 0);
  waits_.tasks[task_ids_.at(marker.thread)].replies[end] =
      stacks_.resolve(marker.stack, end, marker.stack_end, recording::ThreadState::running);
}

void WaitLoader::keep(Resolved resolved) {
  const recording::Wait& wait = resolved.wait;
  resolved.tally.blocks = wait.blocked > 0;
  const std::uint32_t id = tally_like(std::move(resolved.tally));
  WaitTally& tally = waits_.tallies[id];

  const Nanos woken = wait.start + wait.blocked;
  const Nanos blocked = kept_length(wait.thread, 0, {wait.start, woken});
  const Nanos runnable = kept_length(wait.thread, 0, {woken, end_of(wait)});
  const Nanos within = blocked + runnable;
  const bool passes = within > 0 && passes_filters(tally);
  const double blocked_scale = scale_of(wait.blocked, wait.blocked_weight);
  const double runnable_scale = scale_of(wait.runnable, wait.runnable_weight);
  if (options_.timeline || is_timed_)
    waits_.tasks[tally.task].waits.push_back({wait.start, woken, end_of(wait), id, passes,
                                              static_cast<float>(blocked_scale), static_cast<float>(runnable_scale)});
  tally.unfiltered_blocked_ns += blocked_scale * static_cast<double>(kept_.within({wait.start, woken}).length());
  if (!passes) return;
  tally.blocked_ns += blocked_scale * static_cast<double>(blocked);
  tally.runnable_ns += runnable_scale * static_cast<double>(runnable);
  // A part that had one chance in N of being kept stands for N waits. Only the first part counts, or they would twice.
  tally.count += tally.blocks ? blocked_scale : runnable_scale;
  tally.longest = std::max(tally.longest, within);
  tally.longest_runnable = std::max(tally.longest_runnable, std::min(wait.runnable, within));
}

void WaitLoader::finish() {
  for (auto& [task, resolved] : std::exchange(unfinished_, {})) keep(std::move(resolved));
  for (Task& task : waits_.tasks) {
    if (!std::ranges::is_sorted(task.waits, {}, &TimedWait::start))
      std::ranges::sort(task.waits, {}, &TimedWait::start);
    if (!std::ranges::is_sorted(task.runs, {}, &TimedRun::time)) std::ranges::sort(task.runs, {}, &TimedRun::time);
  }
}

}  // namespace skewless::profile
