#include "read/analysis/event_loops.h"

#include <algorithm>
#include <map>

namespace skewless::analysis {
namespace {

constexpr double kLeastMatch = 0.4;

struct MatchingTask {
  std::vector<TaskShare> waits;  // with their time within the request
  double within = 0, outside = 0;
};

// A server's package begins a handler, which goes on into the user's code. A task that only has the package's code is
// more likely an idle connection's, and one that the user's code began is awaited by none.
bool is_like_handler(const profile::Profile& profile, profile::StackId stack) {
  bool has_users_code = false, in_package = false;
  for (; stack != 0; stack = profile.stacks[stack].caller) {
    const std::string& file = profile.files[profile.functions[profile.top_lines(stack).front().function].file];
    in_package = is_in_package(file);
    has_users_code |= !in_package && runtime_folder_of(file).empty();
  }
  return has_users_code && in_package;
}

// How many of the reply's frames, from the outermost, it takes to reach the innermost one that the wait has too.
std::ptrdiff_t shared_depth(const std::vector<profile::SourceLine>& reply,
                            const std::vector<profile::SourceLine>& wait) {
  return reply.end() -
         std::ranges::find_first_of(reply, wait, {}, &profile::SourceLine::function, &profile::SourceLine::function);
}

}  // namespace

std::vector<TaskShare> awaiting_task(const profile::Profile& profile, CallSites& sites,
                                     const std::vector<const profile::TimedTaskWait*>& waits,
                                     const profile::Interval& request) {
  const profile::TimeSpan served{request.read, request.end};
  const auto within = [&](const profile::TimedTaskWait* wait) {
    return static_cast<double>(served.within({wait->start, wait->end}).length());
  };
  const profile::TimeSpan around{request.read - request.duration(), request.end + 2 * request.duration()};
  const std::span nearby(std::ranges::upper_bound(waits, around.from, {}, &profile::TimedTaskWait::end),
                         std::ranges::lower_bound(waits, around.until, {}, &profile::TimedTaskWait::end));
  std::map<std::uint64_t, MatchingTask> tasks;
  for (const profile::TimedTaskWait* wait : nearby) {
    if (within(wait) == 0 || !profile.waits.tallies[wait->tally].blocks) continue;
    MatchingTask& task = tasks[wait->task];
    task.waits.push_back({wait->tally, within(wait)});
    task.within += within(wait);
    task.outside += static_cast<double>(wait->end - wait->start) - within(wait);
  }
  // A task that waits at one place over and over, as a heartbeat does, would match any request.
  for (const profile::TimedTaskWait* wait : nearby)
    if (const auto found = tasks.find(wait->task);
        found != tasks.end() && within(wait) == 0 &&
        std::ranges::count(found->second.waits, wait->tally, &TaskShare::tally) > 1)
      found->second.outside += static_cast<double>(wait->end - wait->start);

  const std::vector<profile::SourceLine> reply =
      sites.application_lines(profile.waits.tasks[request.thread].reply_at(request.end));
  const auto match = [&](const MatchingTask& task) {
    return task.within / (static_cast<double>(served.length()) + task.outside);
  };
  std::erase_if(tasks, [&](const auto& entry) { return match(entry.second) <= kLeastMatch; });
  const auto rank = [&](const auto& entry) {
    const std::vector<TaskShare>& own = entry.second.waits;
    const auto stack_of = [&](const TaskShare& wait) { return profile.waits.tallies[wait.tally].walked; };
    const profile::StackId longest = stack_of(std::ranges::max(own, {}, &TaskShare::share));
    return std::tuple(
        reply.empty() ? 0 : shared_depth(reply, sites.application_lines(longest)),
        std::ranges::any_of(own, [&](const TaskShare& wait) { return is_like_handler(profile, stack_of(wait)); }),
        match(entry.second));
  };
  const auto best = std::ranges::max_element(tasks, {}, rank);
  if (best == tasks.end()) return {};
  for (TaskShare& wait : best->second.waits) wait.share /= best->second.within;
  return std::move(best->second.waits);
}

}  // namespace skewless::analysis
