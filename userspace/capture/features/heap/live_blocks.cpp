#include "capture/features/heap/live_blocks.h"

#include <algorithm>

#include "abi/heap.h"
#include "core/base/files.h"

namespace skewless::capture {
namespace {

// Each may hold a stack of its own. At the default interval they stand for 128 GiB.
constexpr std::size_t kMostBlocks = 1 << 18;
constexpr std::size_t kMostRanges = 1024;  // of one mapping
// Looking at pages takes at most one part in this many of our time.
constexpr Nanos kRestPerMeasurement = 100;

// Nothing if the process is gone.
std::optional<std::uint64_t> touched_bytes(int pagemap, const std::map<Address, std::uint64_t>& ranges) {
  constexpr std::uint64_t kPresentOrSwapped = std::uint64_t{3} << 62;
  const auto page = static_cast<std::uint64_t>(getpagesize());
  std::vector<std::uint64_t> entries;
  std::uint64_t touched = 0;
  std::uint64_t allowed = SKL_HEAP_MOST_MEASURED / page;
  for (const auto& [start, bytes] : ranges) {
    const std::uint64_t count = std::min(bytes / page, allowed);
    allowed -= count;
    for (std::uint64_t done = 0; done < count; done += entries.size()) {
      entries.resize(std::min<std::uint64_t>(count - done, 8192));
      const std::size_t size = std::span(entries).size_bytes();
      if (pread(pagemap, entries.data(), size, static_cast<off_t>((start / page + done) * sizeof entries[0])) !=
          static_cast<ssize_t>(size))
        return std::nullopt;
      for (const std::uint64_t entry : entries) touched += (entry & kPresentOrSwapped) != 0 ? page : 0;
    }
  }
  return touched;
}

}  // namespace

// Frees are not seen during a pause.
void LiveBlocks::start(Nanos) {
  heaps_.clear();
  block_count_ = 0;
  stopped_at_.reset();
}

// The next hook stops the sampling of allocations. Frees go on arriving until their probes are gone, which can take a
// tenth of a second, and would empty whatever turns over in that time.
void LiveBlocks::stop(Nanos) { stopped_at_ = now(); }

void LiveBlocks::begin_segment(Nanos) {
  ++segment_;
  stacks_.clear();
}

std::shared_ptr<LiveBlocks::Stack> LiveBlocks::keep(const std::shared_ptr<process::Thread>& thread,
                                                    pipeline::StackView view, Nanos time) {
  const recording::StackId id = pipeline_.recorder.stack(*thread, view, time);
  std::weak_ptr<Stack>& known = stacks_[{thread->id, id}];
  if (std::shared_ptr<Stack> stack = known.lock()) return stack;
  auto stack = std::make_shared<Stack>(Stack{.thread = thread, .segment = segment_, .id = id});
  known = stack;
  stack->frames.assign(view);
  const auto keep_code = [&](Address pc) {
    const process::Mapping* mapping = thread->process->memory.find(pc, time);
    if (mapping != nullptr && stack->code.find(pc, time) == nullptr) stack->code.map(*mapping);
  };
  std::ranges::for_each(view.user, keep_code);
  if (view.script != nullptr) std::ranges::for_each(view.script->frames, keep_code, &runtimes::ScriptFrame::native);
  return stack;
}

void LiveBlocks::add(const std::shared_ptr<process::Thread>& thread, const recording::Sample& sample,
                     pipeline::StackView stack) {
  const bool is_measured = (sample.block & SKL_HEAP_MEASURED) != 0;
  if (!carries_ && !is_measured) return;
  if (block_count_ == kMostBlocks) {
    if (!std::exchange(told_of_limit_, true))
      pipeline_.tell_for_good(fmt::format(
          "More than {} sampled blocks were live at once. The others are missing from later profiles. Raise "
          "--heap-interval.",
          kMostBlocks));
    return;
  }
  Heap& heap = heaps_.try_emplace(thread->process->id, Heap{thread->process}).first->second;
  const Block block{{thread->id, 0, sample.end, sample.time, sample.periods, sample.block, sample.bytes, sample.bytes},
                    carries_ ? keep(thread, stack, sample.time) : nullptr,
                    segment_};
  if (!heap.blocks.emplace(sample.block, block).second) return;
  ++block_count_;
  if (is_measured) heap.measured[sample.block].known_at = sample.time;
}

void LiveBlocks::write(Block& block) {
  if (!carries_ || std::exchange(block.segment, segment_) == segment_) return;
  Stack& stack = *block.stack;
  if (std::exchange(stack.segment, segment_) != segment_)
    stack.id = pipeline_.recorder.old_stack(*stack.thread, stack.frames.view(), block.record.time, stack.code);
  block.record.stack = stack.id;
  pipeline_.recorder.add(block.record);
}

void LiveBlocks::write_all(Heap& heap) {
  for (auto block = heap.blocks.begin(); block != heap.blocks.end(); ++block) write(block.value());
}

void LiveBlocks::end_recording() {
  for (auto& [id, heap] : heaps_)
    if (heap.process->end == 0) write_all(heap);
}

void LiveBlocks::ended(const process::Process& process) {
  if (const auto heap = heaps_.find(process.id); heap != heaps_.end()) write_all(heap->second);
}

void LiveBlocks::process_forgotten(const process::Process& process) {
  if (const auto heap = heaps_.extract(process.id)) block_count_ -= heap.mapped().blocks.size();
}

void LiveBlocks::add(const std::shared_ptr<process::Process>& process, const skl_heap_release& change) {
  changes_.emplace_back(process, change);
}

void LiveBlocks::drained(Nanos, Nanos) {
  const Nanos settled = pipeline_.waiting.oldest().value_or(INT64_MAX);
  for (; !changes_.empty() && static_cast<Nanos>(changes_.front().second.record.time) < settled; changes_.pop_front())
    apply(*changes_.front().first, changes_.front().second);
  if (!measured_at_ || !changes_.empty()) return;
  for (auto& [id, heap] : heaps_)
    for (auto& [number, pages] : heap.measured)
      if (const auto seen = std::exchange(pages.seen, std::nullopt); seen && heap.process->end == 0)
        set_touched(heap, number, *seen, *measured_at_);
  measured_at_.reset();
}

void LiveBlocks::apply(const process::Process& process, const skl_heap_release& change) {
  const auto time = static_cast<Nanos>(change.record.time);
  const auto found = heaps_.find(process.id);
  if (change.change == SKL_HEAP_UNWATCHED && found != heaps_.end()) return give_up(found->second, time);
  Heap* const heap = found != heaps_.end() && found->second.blocks.contains(change.block) ? &found->second : nullptr;
  if (stopped_at_ && time >= *stopped_at_) {
    // Its pages may have been gone when they were last looked at.
    if (heap != nullptr && heap->measured.contains(change.block)) heap->measured.at(change.block).seen.reset();
    return;
  }
  if (change.change == SKL_HEAP_RELEASED) {
    if (heap != nullptr) write(heap->blocks.at(change.block));
    pipeline_.recorder.add(
        recording::HeapRelease{pipeline_.recorder.refer_to(process), time, change.block, change.bytes});
  }
  if (heap == nullptr) return;
  recording::HeapBlock& record = heap->blocks.at(change.block).record;
  if (const auto pages = heap->measured.find(change.block); pages != heap->measured.end()) {
    auto& [ranges, known_at, seen] = pages->second;
    seen.reset();
    if (change.change == SKL_HEAP_RANGE && change.bytes == 0) ranges.erase(change.address);
    if (change.change == SKL_HEAP_RANGE && change.bytes != 0 && ranges.size() < kMostRanges)
      ranges[change.address] = change.bytes;
    if (change.change == SKL_HEAP_TOUCHED)
      set_touched(*heap, change.block, std::max<std::uint64_t>(record.touched, change.bytes), time);
  }
  if (change.change != SKL_HEAP_RELEASED) return;
  record.bytes_left -= std::min<std::uint64_t>(change.bytes, record.bytes_left);
  record.touched = std::min(record.touched, record.bytes_left);
  if (record.bytes_left != 0) return;
  heap->blocks.erase(change.block);
  heap->measured.erase(change.block);
  --block_count_;
}

// This recording tells of those blocks, and no later one does.
void LiveBlocks::give_up(Heap& heap, Nanos until) {
  for (auto block = heap.blocks.begin(); block != heap.blocks.end();) {
    if (block->second.record.time > until || (block->first & SKL_HEAP_PROBED) == 0) {
      ++block;
      continue;
    }
    write(block.value());
    heap.measured.erase(block->first);
    block = heap.blocks.erase(block);
    --block_count_;
  }
}

void LiveBlocks::set_touched(Heap& heap, std::uint64_t number, std::uint64_t touched, Nanos time) {
  Block& block = heap.blocks.at(number);
  const Nanos since = std::exchange(heap.measured.at(number).known_at, time);
  if (touched == block.record.touched) return;
  write(block);
  block.record.touched = touched;
  pipeline_.recorder.add(recording::HeapUse{pipeline_.recorder.refer_to(*heap.process), since, time, number, touched});
}

void LiveBlocks::adjust(Nanos time) {
  if (time >= next_measurement_) measure_all();
}

void LiveBlocks::measure_all() {
  const Nanos begun = now();
  const Nanos cpu_before = read_clock(CLOCK_THREAD_CPUTIME_ID);
  for (auto& [id, heap] : heaps_) {
    if (heap.measured.empty() || heap.process->end != 0) continue;
    const Fd pagemap = open_regular(fmt::format("/proc/{}/pagemap", heap.process->running_tid()));
    for (auto& [number, pages] : heap.measured)
      if (!pages.ranges.empty()) pages.seen = touched_bytes(pagemap.get(), pages.ranges);
    measured_at_ = begun;
  }
  next_measurement_ = begun + kRestPerMeasurement * (read_clock(CLOCK_THREAD_CPUTIME_ID) - cpu_before);
}

}  // namespace skewless::capture
