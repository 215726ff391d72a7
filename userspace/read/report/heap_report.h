// The parts of `report` that tell of the heap.
#pragma once

#include "core/base/json_writer.h"
#include "read/report/report_views.h"
#include "read/report/text_writer.h"

namespace skewless::report {

// Where a leak would show: the largest stacks of a measure, each with enough callers to tell whose it is.
Table largest_stacks(const profile::Profile& profile, profile::HeapMeasure measure);
// Likewise, the first `rows` of those that grow, and of those whose blocks outlived a watch in bursts.
Table growing_stacks(const profile::Profile& profile, std::size_t rows);
Table unfollowed_stacks(const profile::Profile& profile, std::size_t rows);
Table largest_classes(const profile::Profile& profile, std::size_t rows);

// A table for each measure, the chosen one first; and if the heap is the chosen event, its largest stacks.
void write_heap_overview(const profile::Profile& profile, std::size_t top, const TextWriter& out);
void write_heap_stacks(const profile::Profile& profile, std::size_t top, const TextWriter& out);

void write_heap(const profile::Profile& profile, const ReportViews& views, JsonWriter& json);

}  // namespace skewless::report
