// What the sampled blocks of a --heap recording stand for.
#pragma once

#include <array>
#include <cmath>
#include <vector>

#include "core/base/units.h"
#include "read/profile/event.h"
#include "read/profile/ids.h"

namespace skewless::profile {

struct HeapEstimate {
  std::uint64_t bytes = 0;
  double blocks = 0;
  double bytes_variance = 0;  // from sampling
  double blocks_variance = 0;

  // The truth is this near, 19 times in 20.
  double bytes_error() const { return kDeviations * std::sqrt(bytes_variance); }
  double blocks_error() const { return kDeviations * std::sqrt(blocks_variance); }

  void operator+=(const HeapEstimate& other) {
    bytes += other.bytes;
    blocks += other.blocks;
    bytes_variance += other.bytes_variance;
    blocks_variance += other.blocks_variance;
  }

 private:
  static constexpr double kDeviations = 1.96;
};

struct HeapTotals {
  std::array<HeapEstimate, kHeapMeasures.size()> measures;
  std::uint64_t samples = 0;
  std::uint64_t reserved_bytes = 0;  // of large mappings, and never touched; no measure has them

  HeapEstimate& operator[](HeapMeasure measure) { return measures[static_cast<std::size_t>(measure)]; }
  const HeapEstimate& operator[](HeapMeasure measure) const { return measures[static_cast<std::size_t>(measure)]; }
  void operator+=(const HeapTotals& other) {
    for (const HeapMeasure measure : kHeapMeasures) (*this)[measure] += other[measure];
    samples += other.samples;
    reserved_bytes += other.reserved_bytes;
  }
};

// What one thread allocated with one stack, which ends in the first frame outside the allocator.
struct HeapTally {
  ThreadId thread = 0;
  StackId stack = 0;
  HeapTotals totals;
};

// A sampled block, or a part of a mapping that was touched or released by itself.
struct TimedBlock {
  Nanos time = 0;
  Nanos until = 0;          // when it was freed, or its process ended; or the largest time
  std::uint64_t bytes = 0;  // that it stands for
  std::uint32_t tally = 0;
  bool freed = false;
  bool is_older = false;  // than the profile, whose start is then its time
  double blocks = 0;      // that it stands for
  // Of the whole block.
  std::uint64_t size = 0;
  std::uint64_t weight = 0;
};

// Filters choose blocks by their allocation. What became of those is followed to the end of the recording.
struct Heap {
  bool recorded = false;
  HeapMeasure measure = HeapMeasure::allocated;  // the one in Profile::tallies, if the heap is the chosen event
  Nanos peak_time = 0;
  HeapTotals totals;
  std::vector<HeapTally> tallies;

  bool counts(const TimedBlock& block, HeapMeasure wanted) const {
    if (wanted == HeapMeasure::peak) return block.time <= peak_time && peak_time < block.until;
    return wanted == HeapMeasure::allocated ? !block.is_older : !block.freed;
  }
};

}  // namespace skewless::profile
