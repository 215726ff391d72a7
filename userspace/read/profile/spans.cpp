#include "read/profile/spans.h"

#include <queue>
#include <utility>

namespace skewless::profile {

void Spans::settle() {
  std::vector<RankedSpan> given = std::exchange(spans_, {});
  std::ranges::sort(given, {}, &RankedSpan::from);
  using Open = std::pair<std::uint32_t, Nanos>;  // rank and end
  std::priority_queue<Open, std::vector<Open>, std::greater<>> open;
  Nanos time = 0;
  for (auto next = given.begin(); next != given.end() || !open.empty();) {
    if (open.empty()) time = next->from;
    for (; next != given.end() && next->from <= time; ++next) open.emplace(next->rank, next->until);
    const auto [rank, end] = open.top();
    if (end <= time) {
      open.pop();
      continue;
    }
    const Nanos until = next != given.end() ? std::min(end, next->from) : end;
    if (!spans_.empty() && spans_.back().rank == rank && spans_.back().until == time)
      spans_.back().until = until;
    else
      spans_.push_back({time, until, rank});
    time = until;
  }
}

std::span<const RankedSpan> Spans::overlapping(TimeSpan span) const {
  const auto first = std::ranges::upper_bound(spans_, span.from, {}, &RankedSpan::until);
  return {first, std::ranges::lower_bound(first, spans_.end(), span.until, {}, &RankedSpan::from)};
}

const RankedSpan* Spans::at(Nanos time) const {
  const std::span<const RankedSpan> found = overlapping({time, time + 1});
  return found.empty() ? nullptr : found.data();
}

Nanos Spans::length_within(TimeSpan span) const {
  Nanos length = 0;
  for (const RankedSpan& part : overlapping(span)) length += part.within(span).length();
  return length;
}

}  // namespace skewless::profile
