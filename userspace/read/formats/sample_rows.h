// A profile's samples one by one, each with its clock time and its weight in a unit that needs no period.
#pragma once

#include "read/formats/formats.h"

namespace skewless::formats {

struct SampleRow {
  Nanos time_unix = 0;
  profile::StackId stack = 0;  // without the labels of a wait, and so empty if it has nothing else
  recording::ThreadState state{};
  std::int64_t weight = 0;
};

// "nanoseconds", "count" or "bytes".
std::string_view weight_unit(const profile::Profile& profile);
// What one recorded period stands for, in that unit.
std::int64_t weight_of_period(const profile::Profile& profile);

// A wait is one sample. Of the heap, they are the blocks that the chosen measure counts. It needs the timeline.
void for_each_sample(const profile::Profile& profile, profile::ThreadId thread, const Options& options,
                     const std::function<void(const SampleRow&)>& visit);

}  // namespace skewless::formats
