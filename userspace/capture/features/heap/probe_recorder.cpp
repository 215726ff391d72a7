#include "capture/features/heap/probe_recorder.h"

#include <algorithm>
#include <cmath>

#include "abi/heap.h"
#include "abi/scripts.h"
#include "core/base/clock.h"

namespace skewless::capture {
namespace {

using recording::Watched;

// Its mappings would count its blocks twice.
bool is_allocators_own(const ProbedProcess& target, std::span<const Address> frames, Nanos time) {
  for (const Address pc : frames) {
    const process::Mapping* mapping = target.process->memory.find(pc, time);
    if (mapping == nullptr) continue;
    const auto found = target.allocators.find({mapping->backing->device, mapping->backing->inode});
    if (found == target.allocators.end()) continue;
    const auto has_pc = [offset = mapping->to_file(pc)](const auto& code) {
      return code.first <= offset && offset < code.second;
    };
    if ((pc == frames.front() && !found->second.is_program) || std::ranges::any_of(found->second.plan->code, has_pc))
      return true;
  }
  return false;
}

}  // namespace

void ProbeRecorder::write(const ProbedProcess& target, recording::HeapWatch watch) {
  watch.process = recorder_.refer_to(*target.process);
  if (watch.what == Watched::managed && target.managed) watch.total_bytes = target.managed->total_bytes();
  if (watch.total_bytes != 0) watch.counted_at = now();
  recorder_.add(watch);
}

void ProbeRecorder::end_frees(ProbedProcess& target, Nanos time) {
  const auto watch = target.open_watches.extract(Watched::frees);
  if (!watch) return;
  write(target, {.what = Watched::frees, .start = watch.mapped(), .end = std::max(time, watch.mapped())});
  teller(target, static_cast<std::uint64_t>(time))(SKL_HEAP_UNWATCHED, 0, 0, 0);
}

void ProbeRecorder::restart_frees(ProbedProcess& target, Nanos time) {
  if (!target.open_watches.contains(Watched::frees)) return;
  end_frees(target, time);
  write(target, {.what = Watched::frees, .start = target.open_watches[Watched::frees] = time + 1});
}

void ProbeRecorder::add_watch(ProbedProcess& target, HeapProbes::Heap heap, const Watcher::Change& change) {
  // What was live as it ended stays so.
  if (target.process->end != 0 && change.end >= target.process->end) return;
  const Watched what = change.is_of_frees           ? Watched::frees
                       : heap == HeapProbes::native ? Watched::allocations
                                                    : Watched::managed;
  if (change.end == 0) return write(target, {.what = what, .start = target.open_watches[what] = change.start});
  if (what == Watched::frees) return end_frees(target, change.end);
  target.open_watches.erase(what);
  // A runtime's own heap would drown the growth of the native one.
  const bool measures = what == Watched::allocations && !target.managed && target.process->end == 0;
  const auto resident = measures ? process::read_resident(target.process->running_tid()) : std::nullopt;
  write(target, {0, what, change.start, change.end, change.spent, resident ? resident->private_bytes : 0});
}

void ProbeRecorder::repeat_open_watches(const ProbedProcess& target) {
  for (const auto& [what, start] : target.open_watches)
    if (target.process->end == 0) write(target, {.what = what, .start = start});
}

ProbedMappings::Tell ProbeRecorder::teller(const ProbedProcess& target, std::uint64_t time) {
  return [this, &target, time](std::uint64_t change, std::uint64_t block, std::uint64_t bytes, Address address) {
    blocks_.add(target.process,
                {.record = {.time = time}, .block = block, .bytes = bytes, .address = address, .change = change});
  };
}

// Classes of one name are one, whichever process or loader has them. 0 if there are too many.
std::uint32_t ProbeRecorder::class_number(const std::string& name) {
  constexpr std::size_t kMostClassNames = 1 << 16;
  if (name.empty() || (classes_.size() == kMostClassNames && !classes_.contains(name))) return 0;
  const std::uint32_t number = classes_.try_emplace(name, classes_.size() + 1).first->second;
  if (classes_written_.insert(number).second) recorder_.add(recording::HeapClass{number, name});
  return number;
}

void ProbeRecorder::describe_managed(ManagedHeap& heap, const skl_allocation& allocation, recording::Sample& sample) {
  constexpr std::uint64_t kLargestSize = (std::uint64_t{1} << SKL_HEAP_CLASS_SHIFT) - 1;
  const std::uint64_t interval = allocation.role == SKL_PROBE_GO_SAMPLE
                                     ? std::max<std::uint64_t>(heap.go_rate(sample.time), 1)
                                     : managed_interval_;
  const auto bytes = static_cast<double>(std::min<std::uint64_t>(allocation.bytes, kLargestSize));
  sample.bytes = static_cast<std::uint64_t>(bytes / -std::expm1(-bytes / static_cast<double>(interval)));
  const std::uint64_t number =
      allocation.address != 0 ? class_number(heap.class_name(allocation.address, sample.time)) : 0;
  sample.block =
      SKL_HEAP_MANAGED | number << SKL_HEAP_CLASS_SHIFT | std::min<std::uint64_t>(allocation.object_size, kLargestSize);
}

void ProbeRecorder::describe(ProbedProcess* target, FinishedStack& finished, const skl_allocation& allocation) {
  recording::Sample& sample = finished.sample;
  const bool is_probed = target != nullptr && !target->allocators.empty() && sample.time >= target->native_since;
  if (allocation.block == SKL_HEAP_MANAGED && allocation.role != SKL_PROBE_LIBRARY) {
    if (target != nullptr && target->managed) describe_managed(*target->managed, allocation, sample);
    return;
  }
  // The library sees an allocator of the program's own as one that maps memory. And after an exec, the probes of the
  // program before may linger.
  bool counts = is_probed != (allocation.role == SKL_PROBE_LIBRARY);
  if (allocation.role != SKL_PROBE_LIBRARY && !finished.stack.user.empty()) {
    frames_.assign(finished.stack.user.begin(), finished.stack.user.end());
    if (allocation.is_at_exit != 0)
      frames_.erase(frames_.begin());
    else if (frames_.front() < SKL_VM_PASS_MARK)
      --frames_.front();
    finished.stack.user = frames_;
    if (counts && (allocation.role == SKL_PROBE_MMAP || allocation.role == SKL_PROBE_MREMAP))
      counts = !is_allocators_own(*target, frames_, sample.time);
  }
  if (!counts) return;
  sample.block = allocation.block;
  sample.bytes = allocation.bytes;
}

}  // namespace skewless::capture
