#include "read/analysis/event_loops.h"

#include <algorithm>
#include <map>

namespace skewless::analysis {
namespace {

struct OutgoingCall {
  const profile::Interval* call;
  const profile::Interval* around;  // the shortest request that covers it, if any does
};

// The length that the calls to one peer usually stay below, if they go on while no request surrounds them; otherwise 0.
Nanos length_of_background_calls(const ServingThread& server, const std::vector<OutgoingCall>& calls) {
  if (server.intervals.empty()) return 0;
  // At both ends there are calls whose requests were not seen whole.
  const Nanos margin = (*std::ranges::max_element(server.intervals, {}, &profile::Interval::duration))->duration();
  const profile::TimeSpan seen{server.intervals.front()->start, server.latest_end.back() - margin};
  profile::Spans surrounded;
  std::vector<Nanos> strays;
  Nanos stray_ns = 0;
  for (const auto& [call, around] : calls) {
    if (around != nullptr) {
      surrounded.add({around->read, around->end});
    } else if (seen.holds(call->start - margin) && seen.holds(call->end)) {
      strays.push_back(call->duration());
      stray_ns += call->duration();
    }
  }
  surrounded.settle();
  if (strays.size() < 3 || 10 * stray_ns < seen.length() - surrounded.length_within(seen)) return 0;
  std::ranges::sort(strays);
  return strays[strays.size() * 19 / 20];
}

bool blocked_within(const profile::Waits& waits, profile::TaskId thread, profile::TimeSpan span) {
  const std::vector<profile::TimedWait>& own = waits.tasks[thread].waits;
  return std::any_of(std::ranges::lower_bound(own, span.from, {}, &profile::TimedWait::start),
                     std::ranges::lower_bound(own, span.until, {}, &profile::TimedWait::start),
                     [&](const profile::TimedWait& wait) { return waits.tallies[wait.tally].blocks; });
}

void assign_calls(const profile::Profile& profile, const ServingThread& server, std::vector<OutgoingCall> calls,
                  CallsByRequest& result) {
  std::ranges::sort(calls, {}, [](const OutgoingCall& each) { return each.call->start; });
  std::map<std::uint32_t, std::vector<OutgoingCall>> by_peer;
  for (const OutgoingCall& each : calls) by_peer[each.call->text].push_back(each);
  std::map<std::uint32_t, Nanos> background;
  for (const auto& [peer, own] : by_peer) background[peer] = length_of_background_calls(server, own);

  // From each of these times on, the loop works for that request, or for none, until it has nothing to do.
  std::map<Nanos, const profile::Interval*> resumed;
  for (const ServingThread::Event& event : server.events) resumed[event.time] = event.is_end ? nullptr : event.interval;
  for (auto [call, owner] : calls) {
    const Nanos usual = background[call->text];
    // Where there is cause for doubt, it must follow the request's read, or the reply to its last call.
    if (owner != nullptr && (usual != 0 ? call->duration() < 2 * usual : is_resumed_by_timer(profile, *owner))) {
      const auto next = resumed.upper_bound(call->start);
      const auto [since, working_for] = next != resumed.begin() ? *std::prev(next) : decltype(resumed)::value_type();
      const bool follows = working_for != nullptr && working_for->end >= call->end &&
                           !blocked_within(profile.waits, call->thread, {since, call->start});
      owner = follows ? working_for : nullptr;
    }
    resumed[call->read] = owner;
    if (owner != nullptr) result[owner].push_back(call);
  }
}

}  // namespace

CallsByRequest calls_by_request(const profile::Profile& profile, const std::vector<ServingThread>& servers) {
  std::map<profile::TaskId, std::vector<OutgoingCall>> by_thread;
  for (const profile::Interval& call : profile.intervals->outgoing())
    if (const ServingThread& server = servers[call.thread]; server.is_event_loop && !server.blocks_for_replies)
      by_thread[call.thread].push_back({&call, server.shortest_around({call.start, call.end})});
  CallsByRequest result;
  for (auto& [thread, calls] : by_thread) assign_calls(profile, servers[thread], std::move(calls), result);
  return result;
}

}  // namespace skewless::analysis
