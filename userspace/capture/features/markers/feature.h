// The targets' own markers, with either engine.
#pragma once

#include "capture/features/markers/collector.h"
#include "core/pipeline/pipeline.h"

namespace skewless::markers {

// The collector must outlive the pipeline, and may serve another after it.
void add_markers(pipeline::Pipeline& pipeline, Collector& collector, bool is_windowed);

}  // namespace skewless::markers
