// The distribution of a marker's durations, and a profile's samples by the longest such interval that each lies in.
#pragma once

#include "core/base/json_writer.h"
#include "read/page/time_slices.h"

namespace skewless::page {

// Writes the member `durations`, as web/durations.ts reads it, if the profile has intervals and its timeline.
void describe_durations(const profile::Profile& profile, const std::vector<std::uint32_t>& row_of_tally,
                        JsonWriter& json);

}  // namespace skewless::page
