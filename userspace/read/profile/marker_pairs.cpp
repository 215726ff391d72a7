#include "read/profile/marker_pairs.h"

namespace skewless::profile {

void MarkerPairs::add(recording::ThreadId thread, TimedMarker marker) {
  // A program that begins and never ends must not fill the memory.
  constexpr std::size_t kDeepestNesting = 4096;
  if (marker.phase == recording::MarkerPhase::begin) {
    std::deque<TimedMarker>& begins = open_[{thread, marker.name}];
    begins.push_back(std::move(marker));
    if (begins.size() <= kDeepestNesting) return;
    emit_(thread, begins.front());
    begins.pop_front();
    return;
  }
  const auto found = marker.phase == recording::MarkerPhase::end ? open_.find({thread, marker.name}) : open_.end();
  if (found == open_.end()) {
    // It began before the recording.
    if (marker.start < marker.end) marker.phase = recording::MarkerPhase::interval;
    return emit_(thread, marker);
  }

  TimedMarker& interval = found->second.back();
  interval.phase = recording::MarkerPhase::interval;
  interval.end = std::max(interval.start, marker.end);
  if (!marker.text.empty()) interval.text += (interval.text.empty() ? "" : "; ") + marker.text;
  if (interval.stack == 0) interval.stack = marker.stack;
  emit_(thread, interval);
  found->second.pop_back();
  if (found->second.empty()) open_.erase(found);
}

void MarkerPairs::finish() {
  for (const auto& [key, begins] : open_)
    for (const TimedMarker& begin : begins) emit_(key.first, begin);
  open_.clear();
}

}  // namespace skewless::profile
