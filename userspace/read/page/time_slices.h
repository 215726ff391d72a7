// A profile's samples summed over slices of time or of duration, in bounded memory. The profile needs its timeline.
#pragma once

#include <vector>

#include "core/base/json_writer.h"
#include "read/profile/profile.h"

namespace skewless::page {

struct SliceCell {
  std::uint32_t row = 0;
  std::uint32_t slice = 0;
  std::uint64_t periods = 0;
};

struct TimeSlices {
  Nanos width = 0;  // of each; the first begins at the profile's start
  std::uint32_t count = 1;
  // Up to so many periods of a row, which follow one another, are all in the slice of one of them, drawn at random.
  std::uint64_t grain = 1;
  std::vector<SliceCell> cells;  // sorted by row, then slice; each pair occurs once
};

// 1, 2 or 5 times a power of ten, and long enough to hold several samples.
Nanos slice_width(Nanos duration, Nanos period);

// Sorts them so, and sums those of one row and slice.
void merge_cells(std::vector<SliceCell>& cells);

// Tallies of one row are summed. There are at most 1000 slices, and fewer or a coarser grain if they would take
// more than `most_cells`, which must be well above the number of rows.
TimeSlices slice_time(const profile::Profile& profile, const std::vector<std::uint32_t>& row_of_tally,
                      std::size_t most_cells);
// Likewise, by the time of allocation. Each of the heap's tallies has a row for each measure, one after another,
// and then two for the native bytes that began and that ended to be live.
inline constexpr std::size_t kHeapRowKinds = profile::kHeapMeasures.size() + 2;
TimeSlices slice_heap(const profile::Profile& profile, const std::vector<std::uint32_t>& rows, std::size_t most_cells);

// The distribution of a marker's durations, and the samples by the longest such interval that each lies in. Writes the
// member `durations`, as web/durations.ts reads it, if the profile has intervals.
void describe_durations(const profile::Profile& profile, const std::vector<std::uint32_t>& row_of_tally,
                        JsonWriter& json);

}  // namespace skewless::page
