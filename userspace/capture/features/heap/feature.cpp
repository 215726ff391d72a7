#include "capture/features/heap/feature.h"

#include "abi/heap.h"
#include "capture/features/heap/blind_spots.h"
#include "capture/features/heap/live_blocks.h"
#include "capture/features/heap/probed_heaps.h"

namespace skewless::capture {
namespace {

// It stands in the place of kernel frames.
skl_allocation allocation_in(std::span<const Address> words) {
  return elf::load<skl_allocation>({reinterpret_cast<const char*>(words.data()), words.size_bytes()}, 0);
}

void join_heap(const BpfParts& parts, std::size_t event) {
  pipeline::Pipeline& pipeline = parts.pipeline;
  pipeline.description.heap_interval = parts.settings.heap_interval;
  pipeline.description.carries_heap = parts.settings.is_windowed;
  auto own_blocks = std::make_unique<LiveBlocks>(pipeline, parts.settings.is_windowed);
  LiveBlocks& blocks = *own_blocks;
  auto own_probed = std::make_unique<ProbedHeaps>(parts, event, blocks);
  ProbedHeaps& probed = *own_probed;
  pipeline.add(std::move(own_probed));
  pipeline.add(std::move(own_blocks));
  const ReportFinding report = add_blind_spots(parts, probed);
  parts.ring.on_bytes(SKL_RECORD_SAMPLE, [event, &probed](std::string_view record) {
    if (const auto sample = elf::load<skl_sample>(record, 0); sample.event == event)
      probed.note(sample, elf::load<skl_allocation>(record, sizeof sample + sample.user_frames * sizeof(Address)));
  });
  parts.ring.on_stack(SKL_RECORD_SAMPLE, [event, &probed, &blocks](FinishedStack& finished) {
    if (finished.header.event != event) return;
    probed.describe(finished, allocation_in(std::exchange(finished.stack.kernel, {})));
    if (finished.sample.block != 0 && (finished.sample.block & SKL_HEAP_MANAGED) == 0)
      blocks.add(finished.thread, finished.sample, finished.stack);
  });
  parts.ring.on<skl_heap_release>(SKL_RECORD_HEAP_RELEASE, [&, report](const skl_heap_release& change) {
    const auto& thread = pipeline.sampled_thread(static_cast<Pid>(change.pid), static_cast<Pid>(change.tid),
                                                 static_cast<Nanos>(change.record.time));
    if (change.change == SKL_HEAP_SHADOWED || change.change == SKL_HEAP_BYPASSED)
      report(*thread->process, change.change);
    else if (change.change == SKL_HEAP_UNMAPPED)
      probed.unmap(*thread->process, change);
    else
      blocks.add(thread->process, change);
  });
}

}  // namespace

BpfFeature heap_feature(std::size_t event) {
  return {.join = [event](const BpfParts& parts) { join_heap(parts, event); }};
}

}  // namespace skewless::capture
