#include "read/profile/heap_watches.h"

#include <algorithm>
#include <boost/math/statistics/linear_regression.hpp>

namespace skewless::profile {

using recording::Watched;

HeapWatches::HeapWatches(const Catalog& catalog) : catalog_(catalog) {
  std::map<std::tuple<recording::ProcessId, Watched, Nanos>, const recording::HeapWatch*> latest;
  for (const recording::HeapWatch& watch : catalog.heap_watches)
    latest[{watch.process, watch.what, watch.start}] = &watch;
  for (const auto& [key, watch] : latest) {
    const Nanos end = watch->end;
    const auto [process, what, start] = key;
    const Nanos exit = catalog.processes.at(process).end;
    const Nanos last = std::max(exit != 0 ? std::min(exit, catalog.end) : catalog.end, start);
    std::vector<Span>& spans = spans_[{process, what}];
    const bool is_cut = end != 0 && end < last;
    Span span{start, is_cut ? std::max(end, start) : last, last, is_cut, watch->spent};
    span.pause_after = last - span.end;
    if (!spans.empty()) {
      Span& before = spans.back();
      before.next = std::max(start, before.end);
      before.pause_after = span.pause_before = (before.next - before.end) / 2;
    }
    spans.push_back(span);
  }
}

const HeapWatches::Span* HeapWatches::span_at(recording::ProcessId process, Watched what, Nanos time) const {
  const auto found = spans_.find({process, what});
  if (found == spans_.end()) return nullptr;
  // A sample's time is stored rounded down.
  const auto later = std::ranges::upper_bound(found->second, time + kMicrosecond, {}, &Span::start);
  return later == found->second.begin() ? &*later : &*std::prev(later);
}

Nanos HeapWatches::followed_until(recording::ProcessId process, Nanos time) const {
  const Span* span = span_at(process, Watched::frees, time);
  return span != nullptr && span->is_cut ? std::max(span->end, time) : kForever;
}

double HeapWatches::stretch(recording::ProcessId process, Watched what, Nanos time) const {
  const Span* span = span_at(process, what, time);
  if (span == nullptr) return 1;
  constexpr Nanos kShortestEdge = 50 * kMillisecond;
  const Nanos length = std::max(span->end - span->start, kMillisecond);
  const auto share_of = [&](Nanos pause, Nanos distance) {
    const Nanos edge = std::min(length, std::max(pause / 4, kShortestEdge));
    return edge == length || distance < edge ? to_seconds(pause) / to_seconds(edge) : 0;
  };
  return 1 + share_of(span->pause_before, time - span->start) + share_of(span->pause_after, span->end - time);
}

HeapWatches::Burst HeapWatches::burst_at(recording::ProcessId process, Watched what, Nanos time) const {
  // The probes' time is too rough to tell more.
  constexpr double kLargestShare = 0.85;
  const Span* span = span_at(process, what, time);
  if (span == nullptr) return {};
  const double share = std::clamp(to_seconds(span->spent) / to_seconds(std::max(span->end - span->start, kMillisecond)),
                                  0.0, kLargestShare);
  return {static_cast<std::size_t>(span - spans_.at({process, what}).data()), share / (1 - share)};
}

std::multimap<Nanos, recording::ProcessId> HeapWatches::cuts() const {
  std::multimap<Nanos, recording::ProcessId> cuts;
  for (const auto& [key, spans] : spans_)
    for (const Span& span : spans)
      if (key.second == Watched::frees && span.is_cut) cuts.emplace(span.end, key.first);
  return cuts;
}

HeapWatches::HoldUp HeapWatches::hold_up(recording::ProcessId process) const {
  constexpr std::size_t kFewestBursts = 8;
  // A probe may cost so much more than was measured.
  constexpr double kCostMargin = 1.2;
  constexpr double kLeastOwnShare = 0.001;
  std::vector<double> times, bytes;
  double length = 0, spent = 0;
  for (const recording::HeapWatch& watch : catalog_.heap_watches) {
    if (watch.process != process || watch.private_bytes == 0 || watch.end <= watch.start) continue;
    if (!times.empty() && to_seconds(watch.end - catalog_.capture.start) <= times.back()) continue;
    times.push_back(to_seconds(watch.end - catalog_.capture.start));
    bytes.push_back(static_cast<double>(watch.private_bytes));
    length += to_seconds(watch.end - watch.start);
    spent += to_seconds(watch.spent);
  }
  if (times.size() < kFewestBursts) return {};
  const auto slope = [&](std::ptrdiff_t first, std::ptrdiff_t end) {
    const auto part = [&](const std::vector<double>& all) {
      return std::vector(all.begin() + first, all.begin() + end);
    };
    return boost::math::statistics::simple_ordinary_least_squares(part(times), part(bytes)).second;
  };
  const std::ptrdiff_t count = std::ssize(times);
  return {1 / std::clamp(1 - kCostMargin * spent / length, kLeastOwnShare, 1.0),
          std::min(slope(0, count / 2), slope(count / 2, count))};
}

HeapCoverage HeapWatches::coverage() const {
  bool has_older_blocks = false;
  std::map<Watched, std::pair<double, double>> watched_and_all;
  const auto since_start = [&](Nanos from, Nanos until) {
    return static_cast<double>(std::max<Nanos>(until - std::max(from, catalog_.capture.start), 0));
  };
  for (const auto& [key, spans] : spans_) {
    const auto [process, what] = key;
    has_older_blocks |= what == Watched::frees && spans.front().start > catalog_.processes.at(process).start;
    auto& [watched, all] = watched_and_all[what];
    for (const Span& span : spans) {
      watched += since_start(span.start, span.end);
      all += since_start(span.start, span.next);
    }
  }
  const auto share = [&](Watched what) {
    const auto [watched, all] = watched_and_all[what];
    return watched < all ? watched / all : 1;
  };
  return {has_older_blocks, share(Watched::allocations), share(Watched::frees), share(Watched::managed)};
}

}  // namespace skewless::profile
