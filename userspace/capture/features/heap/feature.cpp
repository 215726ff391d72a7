#include "capture/features/heap/feature.h"

#include "abi/heap.h"
#include "capture/features/heap/blind_spots.h"
#include "capture/features/heap/live_blocks.h"

namespace skewless::capture {
namespace {

// The block's number and its size stand in the place of kernel frames.
void take_block(FinishedStack& finished, LiveBlocks& blocks) {
  if (finished.stack.kernel.size() != 2) return;
  finished.sample.block = finished.stack.kernel[0];
  finished.sample.bytes = finished.stack.kernel[1];
  finished.stack.kernel = {};
  blocks.add(finished.thread, finished.sample, finished.stack);
}

void join_heap(const BpfParts& parts, std::size_t event) {
  pipeline::Pipeline& pipeline = parts.pipeline;
  pipeline.description.heap_interval = parts.settings.heap_interval;
  pipeline.description.carries_heap = parts.settings.is_windowed;
  auto own_blocks = std::make_unique<LiveBlocks>(pipeline, parts.settings.is_windowed);
  auto own_spots = std::make_unique<BlindSpots>(pipeline, parts.settings.heap_library);
  LiveBlocks& blocks = *own_blocks;
  BlindSpots& spots = *own_spots;
  pipeline.add(std::move(own_blocks));
  pipeline.add(std::move(own_spots));
  parts.ring.on_stack(SKL_RECORD_SAMPLE, [event, &blocks](FinishedStack& finished) {
    if (finished.header.event == event) take_block(finished, blocks);
  });
  parts.ring.on<skl_heap_release>(SKL_RECORD_HEAP_RELEASE, [&](const skl_heap_release& change) {
    const auto& thread = pipeline.sampled_thread(static_cast<Pid>(change.pid), static_cast<Pid>(change.tid),
                                                 static_cast<Nanos>(change.record.time));
    if (change.change == SKL_HEAP_SHADOWED || change.change == SKL_HEAP_BYPASSED)
      spots.add(*thread->process, change.change);
    else
      blocks.add(thread->process, change);
  });
}

}  // namespace

BpfFeature heap_feature(std::size_t event) {
  return {.join = [event](const BpfParts& parts) { join_heap(parts, event); }};
}

}  // namespace skewless::capture
