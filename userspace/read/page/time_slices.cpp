#include "read/page/time_slices.h"

#include <algorithm>
#include <random>

#include "read/profile/trees.h"

namespace skewless::page {
namespace {

class Slicer {
 public:
  Slicer(const profile::Profile& profile, std::size_t most_cells) : profile_(profile), most_cells_(most_cells) {
    const Nanos duration = std::max<Nanos>(profile.end - profile.start, 1);
    slices_.width = slice_width(duration, profile.unit() == profile::Unit::time ? profile.period() : 0);
    slices_.count = static_cast<std::uint32_t>((duration - 1) / slices_.width + 1);
  }

  // A period counts in the slice in which it begins, as it does for --from and --to.
  void add(std::uint32_t row, Nanos start, std::uint64_t all_periods, bool waiting) {
    Nanos time = start - profile_.start;
    for (auto left = static_cast<Nanos>(all_periods); left > 0;) {
      const Nanos slice = std::clamp<Nanos>(time / slices_.width, 0, slices_.count - 1);
      Nanos periods = left;
      if (waiting && slice + 1 < slices_.count)
        periods = std::min(left, ((slice + 1) * slices_.width - time - 1) / profile_.period() + 1);
      slices_.cells.push_back({row, static_cast<std::uint32_t>(slice), static_cast<std::uint64_t>(periods)});
      if (waiting) time += periods * profile_.period();
      left -= periods;
    }
    if (slices_.cells.size() >= merged_size_ + most_cells_) compact();
  }

  TimeSlices finish() {
    compact();
    return std::move(slices_);
  }

 private:
  void compact() {
    merge_cells(slices_.cells);
    constexpr std::uint32_t kFewestSlices = 200;
    while (slices_.cells.size() > most_cells_) {
      if (slices_.count < 2 * kFewestSlices) {
        coarsen();
        continue;
      }
      slices_.width *= 2;
      slices_.count = (slices_.count + 1) / 2;
      for (SliceCell& cell : slices_.cells) cell.slice /= 2;
      merge_cells(slices_.cells);
    }
    merged_size_ = slices_.cells.size();
  }

  // Each row keeps its sum, and each cell its expected value.
  void coarsen() {
    slices_.grain *= 2;
    std::vector<SliceCell>& cells = slices_.cells;
    std::size_t kept = 0;
    for (const SliceCell cell : cells) {
      if (kept == 0 || cells[kept - 1].row != cell.row || cells[kept - 1].periods + cell.periods > slices_.grain) {
        cells[kept++] = cell;
        continue;
      }
      SliceCell& group = cells[kept - 1];
      group.periods += cell.periods;
      if (cell.periods > 0 && random_() % group.periods < cell.periods) group.slice = cell.slice;
    }
    cells.resize(kept);
  }

  std::mt19937_64 random_;  // NOLINT(cert-msc51-cpp): the same page every time
  const profile::Profile& profile_;
  std::size_t most_cells_;
  std::size_t merged_size_ = 0;
  TimeSlices slices_;
};

}  // namespace

Nanos slice_width(Nanos duration, Nanos period) {
  constexpr Nanos kMostSlices = 1000;
  const Nanos least = std::max((duration - 1) / kMostSlices + 1, 8 * period);
  for (Nanos decade = kMillisecond;; decade *= 10)
    for (const Nanos width : {decade, 2 * decade, 5 * decade})
      if (width >= least) return width;
}

void merge_cells(std::vector<SliceCell>& cells) {
  const auto key = [](const SliceCell& cell) { return profile::pair_key(cell.row, cell.slice); };
  std::ranges::sort(cells, {}, key);
  std::size_t kept = 0;
  for (const SliceCell& cell : cells)
    if (kept > 0 && key(cells[kept - 1]) == key(cell))
      cells[kept - 1].periods += cell.periods;
    else
      cells[kept++] = cell;
  cells.resize(kept);
}

TimeSlices slice_time(const profile::Profile& profile, const std::vector<std::uint32_t>& row_of_tally,
                      std::size_t most_cells) {
  profile::PairMap<std::uint32_t> rows;
  rows.reserve(profile.tallies.size());
  for (std::size_t index = 0; index < profile.tallies.size(); ++index)
    rows[{profile.tallies[index].thread, profile.tallies[index].stack}] = row_of_tally[index];
  Slicer slicer(profile, most_cells);
  for (profile::ThreadId thread = 0; thread < profile.threads.size(); ++thread)
    profile.timeline.weighted_samples(thread, [&](const profile::TimedSample& sample) {
      slicer.add(rows.at({thread, sample.stack}), sample.time, sample.periods * profile.account.event.per_sample,
                 sample.waiting);
    });
  return slicer.finish();
}

TimeSlices slice_heap(const profile::Profile& profile, const std::vector<std::uint32_t>& rows, std::size_t most_cells) {
  Slicer slicer(profile, most_cells);
  for (profile::ThreadId thread = 0; thread < profile.threads.size(); ++thread)
    profile.timeline.blocks(thread, [&](const profile::TimedBlock& block) {
      std::size_t place = block.tally * kHeapRowKinds;
      for (const profile::HeapMeasure measure : profile::kHeapMeasures)
        slicer.add(rows.at(place++), block.time, profile.heap.counts(block, measure) ? block.bytes : 0, false);
      if (block.is_managed) return;
      slicer.add(rows.at(place), block.time, block.bytes, false);
      if (block.until < profile.end) slicer.add(rows.at(place + 1), block.until, block.bytes, false);
    });
  return slicer.finish();
}

}  // namespace skewless::page
