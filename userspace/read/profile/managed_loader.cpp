#include "read/profile/managed_loader.h"

#include <algorithm>

#include "abi/heap.h"

namespace skewless::profile {

ManagedLoader::ManagedLoader(const Catalog& catalog, const HeapWatches& watches, Profile& profile)
    : catalog_(catalog), watches_(watches), profile_(profile) {
  for (const recording::HeapWatch& watch : catalog.heap_watches) {
    if (watch.total_bytes == 0) continue;
    Counted& counted = counted_[watch.process];
    if (counted.readings++ == 0)
      std::tie(counted.span.from, counted.first) = std::pair(watch.counted_at, watch.total_bytes);
    std::tie(counted.span.until, counted.last) = std::pair(watch.counted_at, watch.total_bytes);
  }
}

double ManagedLoader::Counted::shortfall() const {
  constexpr std::size_t kFewestReadings = 4;
  const double missing = static_cast<double>(last) - static_cast<double>(first) - in_bursts - in_pauses;
  // Where pauses are rare, the samples' own error would pass for theirs.
  return readings >= kFewestReadings && missing > 0 && held_up > 0 && 10 * in_pauses > in_bursts ? missing / held_up
                                                                                                 : 0;
}

void ManagedLoader::add(const recording::HeapBlock& block, std::optional<std::uint32_t> tally) {
  const recording::ProcessId process = catalog_.threads.at(block.thread).process;
  const double stretch = watches_.stretch(process, recording::Watched::managed, block.time);
  const std::uint64_t bytes =
      std::min(block.bytes, kLargestBlock / std::max(block.periods, 1U)) * std::max(block.periods, 1U);
  if (Counted& counted = counted_[process]; counted.span.holds(block.time)) {
    counted.in_bursts += static_cast<double>(bytes);
    const double in_pauses = static_cast<double>(bytes) * (stretch - 1);
    counted.in_pauses += in_pauses;
    counted.held_up += in_pauses * watches_.burst_at(process, recording::Watched::managed, block.time).hold_up;
  }
  if (!tally) return;
  unscaled_.add(0, TimedBlock{.time = block.time,
                              .until = block.time,
                              .bytes = bytes,
                              .tally = *tally,
                              .freed = true,
                              .size = block.block,
                              .is_managed = true,
                              .stretch = static_cast<float>(stretch)});
}

void ManagedLoader::finish() {
  Heap& heap = profile_.heap;
  std::map<std::pair<std::uint32_t, std::size_t>, double> in_pauses;  // by tally and burst
  std::map<std::uint32_t, double> variances;                          // beyond that of the samples
  unscaled_.blocks(0, [&](TimedBlock block) {
    HeapTally& tally = heap.tallies[block.tally];
    const HeapWatches::Burst burst = watches_.burst_at(tally.owner, recording::Watched::managed, block.time);
    const double unseen = static_cast<double>(block.bytes) * (std::exchange(block.stretch, 1) - 1) *
                          (1 + burst.hold_up * counted_[tally.owner].shortfall());
    const double bytes = std::clamp(static_cast<double>(block.bytes) + unseen, 1.0, static_cast<double>(kLargestBlock));
    if (unseen > 0) {
      in_pauses[{block.tally, burst.number}] += unseen;
      variances[block.tally] -= unseen * unseen;
    }
    const auto name = class_names_.find((block.size >> SKL_HEAP_CLASS_SHIFT) % SKL_HEAP_MOST_CLASSES);
    block.size %= std::uint64_t{1} << SKL_HEAP_CLASS_SHIFT;
    block.bytes = block.weight = static_cast<std::uint64_t>(bytes);
    block.blocks = block.size != 0 ? bytes / static_cast<double>(block.size) : 0;
    profile_.timeline.add(tally.thread, block);
    ++tally.totals.samples;
    heap.classes[name != class_names_.end() ? name->second : "[unknown]"] += block.estimate();
  });
  // What comes and goes from burst to burst may have done so between them too: half the squares of those steps.
  for (const auto& [key, bytes] : in_pauses) {
    const auto next = in_pauses.find({key.first, key.second + 1});
    variances[key.first] += bytes * (bytes - (next != in_pauses.end() ? next->second : 0));
  }
  for (const auto& [tally, variance] : variances)
    heap.tallies[tally].totals[HeapMeasure::managed].bytes_variance += std::max(variance, 0.0);
  if (heap.classes.size() == 1) heap.classes.erase("[unknown]");
}

}  // namespace skewless::profile
