#include "capture/features/tasks/watch.h"

#include <algorithm>
#include <numeric>
#include <random>
#include <vector>

#include "core/base/clock.h"

namespace skewless::capture::tasks {

std::uint64_t Watch::look(Nanos deadline) {
  const Nanos listed_before = std::exchange(listed_, now());
  const bool is_first = tasks_.empty();
  scheduler_->find_new([&](Address address) {
    if (tasks_.size() >= Scheduler::kMostTasks) return false;
    const Task task{.since = is_first ? listed_before : std::midpoint(listed_before, listed_)};
    const bool is_new = tasks_.try_emplace(address, task).second;
    if (is_new) is_first ? quiet_.push_back(address) : lively_.push_front(address);
    return is_new;
  });
  // Those that it comes to first must be a fair sample.
  if (is_first) std::ranges::shuffle(quiet_, std::minstd_rand(static_cast<std::uint32_t>(listed_)));
  Nanos time = now();
  const std::size_t quiet = quiet_.size();
  look_at_some(lively_, lively_.size(), time + (deadline - time) * 2 / 3, time);
  look_at_some(quiet_, quiet, deadline, time);
  return std::exchange(torn_, 0);
}

void Watch::look_at_some(std::deque<Address>& queue, std::size_t count, Nanos deadline, Nanos& time) {
  constexpr Nanos kLivelyFor = 3 * kSecond;
  constexpr Nanos kCoarseGap = kSecond / 2;
  for (bool is_first = true; count > 0 && (std::exchange(is_first, false) || time < deadline); --count, time = now()) {
    const Address address = queue.front();
    queue.pop_front();
    Task& task = tasks_.at(address);
    Look look = scheduler_->look(address, task.last);
    torn_ += look.state == Look::State::torn ? 1 : 0;
    if (look.state != task.last.state || look.version != task.last.version || look.id != task.last.id) {
      if (task.looked != 0) record(task, std::midpoint(task.looked, time));
      if (task.looked != 0 || look.runnable) task.changed = time;
      is_coarse_ |= task.looked != 0 && time - task.looked > kCoarseGap;
      task.last = std::move(look);
      task.goes_on = false;
    }
    task.looked = time;
    if (task.last.state == Look::State::gone)
      tasks_.erase(address);
    else
      (time - task.changed < kLivelyFor ? lively_ : quiet_).push_back(address);
  }
}

void Watch::record(Task& task, Nanos until) {
  if (until <= task.since) return;
  const Nanos since = std::exchange(task.since, until);
  if (!task.last.stack) return;
  recorder_.add(recording::TaskWait{.thread = recorder_.refer_to(*thread_),
                                    .task = task.last.id,
                                    .start = since,
                                    .length = until - since,
                                    .stack = recorder_.stack(*thread_, task.last.stack->frames.view(), task.looked),
                                    .stack_end = task.last.stack->end,
                                    .goes_on = std::exchange(task.goes_on, true),
                                    .runnable = task.last.runnable});
}

void Watch::record_until(Nanos time) {
  std::vector<const Task*> seen;
  for (auto task = tasks_.begin(); task != tasks_.end(); ++task) {
    if (task->second.looked == 0) continue;
    record(task.value(), time);
    seen.push_back(&task->second);
  }
  // Those that have been seen stand for the rest, in turn.
  std::size_t next = 0;
  for (auto task = tasks_.begin(); task != tasks_.end() && !seen.empty(); ++task) {
    if (task->second.looked != 0) continue;
    const Task& model = *seen[next++ % seen.size()];
    Task like{model.last, model.looked, task->second.since, 0, std::exchange(task.value().goes_on, true)};
    like.last.id = task->first;
    record(like, time);
    task.value().since = like.since;
  }
}

}  // namespace skewless::capture::tasks
