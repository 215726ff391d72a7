// The probes on the targets' own functions as a whole: their budgets, and what they share with the kernel.
#pragma once

#include "abi/heap_probes.h"
#include "capture/features/heap/watcher.h"
#include "capture/sources/bpf/bpf_engine.h"

namespace skewless::capture {

class HeapProbes {
 public:
  enum Heap : std::uint8_t { native, managed };

  explicit HeapProbes(const BpfParts& parts);

  // It is started when it is first asked for.
  Watcher& watcher(Heap heap);
  Watcher* watcher_if_started(Heap heap) const { return watchers_.at(heap).get(); }
  // Removes every probe.
  void stop();
  // Says what watching costs, once that is known, and again if it comes to bursts.
  void tell_of_cost();
  // Each of a file's probes is tried in every process that has any of them.
  void set_process_count(std::size_t count);
  // For when a free may have been missed.
  void note_gap();
  // Has the kernel forget the blocks of all processes but those that `stays`.
  void forget_blocks(const std::function<bool(Pid)>& stays) const;
  bool has_overflowed() const;
  std::uint64_t frees_lost() const;

 private:
  enum class Told : std::uint8_t { nothing, cost, bursts };
  std::vector<Nanos> spent_by_cpu(Heap heap) const;
  double share(Heap heap) const;

  const BpfParts parts_;
  skl_heap_watch& shared_;
  MappedMemory costs_;
  std::array<Nanos, 2> trap_{};
  std::future<void> closing_;
  std::array<Told, 2> told_{};
  std::array<std::unique_ptr<Watcher>, 2> watchers_;
};

}  // namespace skewless::capture
