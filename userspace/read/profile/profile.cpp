#include "read/profile/profile.h"

#include <algorithm>
#include <array>

#include "read/profile/event_text.h"

namespace skewless::profile {

std::string_view name_of(CodeKind kind) {
  return std::array{"native", "kernel", "script", "javascript", "label", "waiting"}.at(static_cast<std::size_t>(kind));
}

void MarkerTotals::note_if_slow(const SlowMarker& marker) {
  constexpr std::size_t kMost = 10;
  if (slowest.size() == kMost && marker.duration <= slowest.back().duration) return;
  slowest.insert(std::ranges::upper_bound(slowest, marker.duration, std::greater{}, &SlowMarker::duration), marker);
  if (slowest.size() > kMost) slowest.pop_back();
}

std::string Profile::periods_name() const {
  return unit() == Unit::time ? "samples" : unit() == Unit::bytes ? "bytes" : account.event.name;
}

std::string Profile::periods_text(std::uint64_t periods) const {
  return unit() == Unit::bytes ? bytes_text(static_cast<double>(periods)) : std::to_string(periods);
}

std::string Profile::periods_with_unit(std::uint64_t periods) const {
  return periods_text(periods) + (unit() == Unit::bytes ? "" : " " + periods_name());
}

std::vector<Tally> Profile::heap_tallies(HeapMeasure measure, bool with_empty) const {
  std::vector<Tally> found;
  for (const HeapTally& tally : heap.tallies) {
    const HeapEstimate& estimate = tally.totals[measure];
    // Large blocks are always sampled, but one more of them proves no change: they count as that many small ones.
    const double least_variance =
        static_cast<double>(estimate.bytes) * static_cast<double>(account.capture.heap_interval);
    if (estimate.bytes > 0 || with_empty)
      found.push_back({.thread = tally.thread,
                       .stack = tally.stack,
                       .periods = estimate.bytes,
                       .variance = std::max({estimate.bytes_variance, least_variance, 1.0})});
  }
  return found;
}

std::uint64_t Profile::total_periods() const {
  std::uint64_t total = 0;
  for (const Thread& thread : threads) total += thread.periods;
  return total;
}

double Profile::cpu_seconds(const Process& process) const {
  std::uint64_t periods = 0;
  for (const ThreadId thread : process.threads) periods += threads[thread].running_periods;
  return static_cast<double>(periods) * to_seconds(period());
}

void Profile::read_functions(StackId stack, std::vector<FunctionId>& path) const {
  path.clear();
  for (; stack != 0; stack = stacks[stack].caller) {
    const std::vector<SourceLine>& lines = top_lines(stack);
    for (auto line = lines.rbegin(); line != lines.rend(); ++line) path.push_back(line->function);
  }
}

TimeSpan Profile::lifetime(const Process& process) const {
  const Nanos from = std::clamp(process.start, account.capture.start, account.end);
  return {from, process.end == 0 ? account.end : std::clamp(process.end, from, account.end)};
}

}  // namespace skewless::profile
