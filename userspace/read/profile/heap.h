// What the sampled blocks of a --heap recording stand for.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <map>
#include <string>
#include <vector>

#include "core/base/units.h"
#include "read/profile/event.h"
#include "read/profile/ids.h"
#include "read/profile/spans.h"

namespace skewless::profile {

// More than an address space holds, and little enough that sums do not overflow.
inline constexpr std::uint64_t kLargestBlock = std::uint64_t{1} << 48;

struct HeapEstimate {
  static constexpr double kDeviations = 1.96;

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
};

// Blocks that were not freed for as long as frees were watched. They may have been since, so they are not live.
struct Unfollowed {
  std::uint64_t bytes = 0;
  Nanos shortest = std::numeric_limits<Nanos>::max();  // of the times for which they were followed
  Nanos longest = 0;

  void operator+=(const Unfollowed& other) {
    bytes += other.bytes;
    shortest = std::min(shortest, other.shortest);
    longest = std::max(longest, other.longest);
  }
};

// In bytes a second.
struct Growth {
  double rate = 0;
  double variance = 0;

  double error() const { return HeapEstimate::kDeviations * std::sqrt(variance); }

  void operator+=(const Growth& other) {
    rate += other.rate;
    variance += other.variance;
  }
};

struct HeapTotals {
  std::array<HeapEstimate, kHeapMeasures.size()> measures;
  std::uint64_t samples = 0;
  std::uint64_t reserved_bytes = 0;  // of large mappings, and never touched; no measure has them
  Unfollowed unfollowed;
  Growth growth;  // of those of its stacks that grow

  HeapEstimate& operator[](HeapMeasure measure) { return measures[static_cast<std::size_t>(measure)]; }
  const HeapEstimate& operator[](HeapMeasure measure) const { return measures[static_cast<std::size_t>(measure)]; }
  void operator+=(const HeapTotals& other) {
    for (const HeapMeasure measure : kHeapMeasures) (*this)[measure] += other[measure];
    samples += other.samples;
    reserved_bytes += other.reserved_bytes;
    unfollowed += other.unfollowed;
    growth += other.growth;
  }
};

// What one thread allocated with one stack, which ends in the first frame outside the allocator.
struct HeapTally {
  ThreadId thread = 0;
  StackId stack = 0;
  HeapTotals totals;
  recording::ProcessId owner = 0;  // processes that are merged by name keep their own tallies
  Nanos grows_until = 0;           // if its stack grows, the moment whose live bytes are those that it has kept
  TimeSpan judged{0, 0};           // the time that its rate of growth is of

  bool is_managed() const { return totals[HeapMeasure::managed].bytes != 0; }
};

// A sampled block, or a part of a mapping that was touched or released by itself.
struct TimedBlock {
  Nanos time = 0;
  Nanos age = 0;            // that an older block has then
  Nanos until = 0;          // when it was freed, or its process ended; or the largest time
  std::uint64_t bytes = 0;  // that it stands for
  std::uint32_t tally = 0;
  bool freed = false;
  bool is_older = false;  // than the profile, whose start is then its time
  bool goes_on = false;   // in a later recording, which tells whether it stays live
  double blocks = 0;      // that it stands for
  // Of the whole block.
  std::uint64_t size = 0;
  std::uint64_t weight = 0;
  bool is_managed = false;     // then nothing is known of its end
  bool is_unfollowed = false;  // frees were watched only until `until`
  Nanos seen_freed = 0;        // when such a block was later found to be gone, if it was
  // Under a watch in bursts, how much time its moment stands for. Likewise for `seen_freed`.
  float stretch = 1;
  float stretch_of_free = 1;

  // Horvitz and Thompson's variance: the square of the weight, times the chance of not being sampled.
  HeapEstimate estimate() const {
    const auto own = static_cast<double>(size);
    const double variance = static_cast<double>(bytes) * std::max(static_cast<double>(weight) - own, 0.0);
    return {bytes, blocks, variance, size != 0 ? variance / own / own : 0};
  }
};

// How much of its processes' time probes have seen.
struct HeapCoverage {
  bool has_older_blocks = false;  // a process ran before its allocations were watched
  double allocations = 1;
  double frees = 1;
  double managed = 1;
  double growth_scale = 1;        // the most by which a process's growth was raised, since bursts held it up
  double unexplained_growth = 0;  // of resident memory under bursts, in bytes a second, where stacks explain under half
};

// Filters choose blocks by their allocation. What became of those is followed to the end of the recording.
struct Heap {
  bool recorded = false;
  HeapMeasure measure = HeapMeasure::allocated;  // the one in Profile::tallies, if the heap is the chosen event
  Nanos peak_time = 0;
  HeapTotals totals;
  std::vector<HeapTally> tallies;
  HeapCoverage coverage;
  std::map<std::string, HeapEstimate> classes;  // of managed allocations, where the runtime tells

  bool has_managed() const { return totals[HeapMeasure::managed].bytes != 0; }
  bool counts(const TimedBlock& block, HeapMeasure wanted) const {
    if (block.is_managed || wanted == HeapMeasure::managed) return block.is_managed && wanted == HeapMeasure::managed;
    if (wanted == HeapMeasure::growth) {
      const Nanos judged = tallies[block.tally].grows_until;
      if (judged == 0 || block.is_unfollowed) return judged != 0 && block.seen_freed == 0;
      return block.time <= judged && (!block.freed || block.until > judged);
    }
    if (wanted == HeapMeasure::peak) return block.time <= peak_time && peak_time < block.until;
    return wanted == HeapMeasure::allocated ? !block.is_older : !block.freed && !block.is_unfollowed && !block.goes_on;
  }
};

}  // namespace skewless::profile
