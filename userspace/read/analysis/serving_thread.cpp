#include "read/analysis/serving_thread.h"

#include <algorithm>

#include "read/analysis/call_sites.h"

namespace skewless::analysis {

bool is_resumed_by_timer(const profile::Profile& profile, const profile::Interval& request) {
  return passes_through(profile, profile.waits.tasks[request.thread].reply_at(request.end),
                        "node::Environment::RunTimers");
}

void ServingThread::add(const profile::Interval& interval) {
  intervals.push_back(&interval);
  if (!interval.handed_over) events.push_back({interval.read, &interval, false});
  events.push_back({interval.end, &interval, true});
}

void ServingThread::settle() {
  std::ranges::stable_sort(events, {}, &Event::time);
  std::ranges::stable_sort(intervals, {}, &profile::Interval::start);
  for (const profile::Interval* interval : intervals)
    latest_end.push_back(std::max(interval->end, latest_end.empty() ? 0 : latest_end.back()));
  const auto are_reads = [](const Event& first, const Event& second) { return !first.is_end && !second.is_end; };
  is_event_loop = std::ranges::adjacent_find(events, are_reads) != events.end();
}

const profile::Interval* ServingThread::shortest_around(profile::TimeSpan span) const {
  constexpr std::size_t kMostTried = 1000;
  const profile::Interval* best = nullptr;
  auto i = static_cast<std::size_t>(std::ranges::upper_bound(intervals, span.from, {}, &profile::Interval::start) -
                                    intervals.begin());
  for (std::size_t tried = 0; i-- > 0 && latest_end[i] >= span.until && tried < kMostTried; ++tried) {
    const profile::Interval* each = intervals[i];
    if (best != nullptr && span.until - each->start >= best->duration()) break;
    if (each->read <= span.from && each->end >= span.until && (best == nullptr || each->duration() < best->duration()))
      best = each;
  }
  return best;
}

bool ServingThread::overtook(const profile::Interval& interval) const {
  for (auto event = std::ranges::upper_bound(events, interval.read, {}, &Event::time);
       event != events.end() && event->time < interval.end; ++event)
    if (event->is_end && event->interval->start > interval.read) return true;
  return false;
}

ServingThread::Stretch ServingThread::stretch_at(Nanos time) const {
  const auto next = std::ranges::upper_bound(events, time, {}, &Event::time);
  if (next == events.end()) return {nullptr, 0};
  const Event* last = next != events.begin() ? &next[-1] : nullptr;
  const Nanos length = next->time - (last != nullptr ? last->time : 0);
  if (next->is_end && next->interval->read <= time)
    return {next->interval, length, last != nullptr && last->interval == next->interval};
  return {last != nullptr && !last->is_end ? last->interval : nullptr, length};
}

bool ServingThread::ends_next(const profile::Interval& interval, Nanos time) const {
  const auto next = std::ranges::upper_bound(events, time, {}, &Event::time);
  return next != events.end() && next->is_end && next->interval == &interval;
}

}  // namespace skewless::analysis
