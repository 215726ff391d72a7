#include "capture/features/heap/feature.h"

#include "abi/events.h"

namespace skewless::capture {
namespace {

// The block's number and its size stand in the place of kernel frames.
void take_block(FinishedStack& finished) {
  if (finished.stack.kernel.size() != 2) return;
  finished.sample.block = finished.stack.kernel[0];
  finished.sample.bytes = finished.stack.kernel[1];
  finished.stack.kernel = {};
}

void add_release(pipeline::Pipeline& pipeline, const skl_heap_release& release) {
  const auto time = static_cast<Nanos>(release.record.time);
  const auto& thread = pipeline.sampled_thread(static_cast<Pid>(release.pid), static_cast<Pid>(release.tid), time);
  pipeline.recorder.add(
      recording::HeapRelease{pipeline.recorder.refer_to(*thread->process), time, release.block, release.bytes});
}

}  // namespace

BpfFeature heap_feature(std::size_t event) {
  return {.join = [event](const BpfParts& parts) {
    pipeline::Pipeline& pipeline = parts.pipeline;
    pipeline.description.heap_interval = parts.settings.heap_interval;
    parts.ring.on_stack(SKL_RECORD_SAMPLE, [event](FinishedStack& finished) {
      if (finished.header.event == event) take_block(finished);
    });
    parts.ring.on<skl_heap_release>(SKL_RECORD_HEAP_RELEASE,
                                    [&pipeline](const skl_heap_release& release) { add_release(pipeline, release); });
  }};
}

}  // namespace skewless::capture
