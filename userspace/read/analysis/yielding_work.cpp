#include "read/analysis/event_loops.h"

#include <map>

namespace skewless::analysis {
namespace {

constexpr double kLeastExcess = 5;  // of a function's rate within slow requests, to that outside them

struct Occurrences {
  std::vector<const profile::TimedRun*> inside;
  double periods_inside = 0;
  double periods_outside = 1;  // one more, so that too little time outside proves nothing
};

}  // namespace

YieldingWork find_yielding_work(const profile::Profile& profile, CallSites& sites,
                                const std::vector<ServingThread>& servers) {
  const Nanos shortest = profile.intervals->chosen().empty() ? 0 : profile.intervals->chosen().back().duration();
  std::unordered_map<profile::StackId, profile::FunctionId> functions;
  YieldingWork work;
  for (profile::TaskId thread = 0; thread < servers.size(); ++thread) {
    const ServingThread& server = servers[thread];
    if (!server.is_event_loop || server.events.empty()) continue;
    // Those that just missed being chosen are likely to have the same cause.
    profile::Spans slow;
    for (const profile::Interval* request : server.intervals)
      if (2 * (request->end - request->read) >= shortest) slow.add({request->read, request->end});
    slow.settle();
    const profile::TimeSpan served{server.events.front().time, server.events.back().time};
    std::map<profile::FunctionId, Occurrences> found;
    for (const profile::TimedRun& run : profile.waits.tasks[thread].runs) {
      if (run.stack == 0 || !served.holds(run.time) || server.stretch_at(run.time).is_whole_request) continue;
      const auto [function, is_new] = functions.try_emplace(run.stack);
      if (is_new) function->second = sites.of(run.stack).place.function;
      Occurrences& each = found[function->second];
      if (slow.at(run.time) != nullptr) {
        each.inside.push_back(&run);
        each.periods_inside += run.periods;
      } else {
        each.periods_outside += run.periods;
      }
    }
    const auto inside_ns = static_cast<double>(slow.length_within(served));
    const double outside_ns = static_cast<double>(served.length()) - inside_ns;
    for (const auto& [function, each] : found)
      if (each.periods_inside >= kLeastExcess &&
          each.periods_inside * outside_ns >= kLeastExcess * each.periods_outside * inside_ns)
        work.insert(each.inside.begin(), each.inside.end());
  }
  return work;
}

}  // namespace skewless::analysis
