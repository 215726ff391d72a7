// Chooses the processes whose heaps are watched by probes, and puts probes into their files.
//
// In a process that runs already, that is every allocator. A launched one has the library for its native heap, unless
// BlindSpots finds that this cannot serve it. Managed heaps are probed in both.
#pragma once

#include <map>
#include <set>

#include "capture/features/heap/probe_recorder.h"

namespace skewless::capture {

// Programs are mapped below their libraries. Null if it has no file.
const process::Mapping* program_of(const process::Process& process);

class ProbedHeaps final : public pipeline::Hooks {
 public:
  ProbedHeaps(const BpfParts& parts, std::size_t event, LiveBlocks& blocks);

  // Has probes watch the native heap of a launched process too.
  void take_over(const process::Process& process);
  // Whether they have done so since before its program began.
  bool watches_from_start(const process::Process& process);

  // These take the ring's records as they leave it.
  void note(const skl_sample& sample, const skl_allocation& allocation);
  void unmap(const process::Process& process, const skl_heap_release& change);
  // Gives the sample its block and bytes. The block is 0 if it must not count. Leaves the allocator out of its stack.
  void describe(FinishedStack& finished, const skl_allocation& allocation);

  void began(const process::Process& process) override;
  void mapped(const process::Process& process, const process::Mapping& mapping) override;
  void target_found(const process::Process& process) override;
  void ended(const process::Process& process) override;
  void changed(const process::Thread& thread) override;
  void process_forgotten(const process::Process& process) override;
  void start(Nanos) override;
  void drained(Nanos since, Nanos until) override;
  void adjust(Nanos time) override;
  void begin_segment(Nanos) override;
  void stopped() override;
  void settle(Nanos) override;

 private:
  using Key = Watcher::Key;
  using FileKey = ProbedProcess::FileKey;
  bool has_library() const { return !parts_.settings.heap_library.empty(); }
  ProbedProcess* target_of(const process::Process& process);
  ProbedProcess& target_for(const process::Process& process);
  void prepare_command(Pid pid);
  void examine_changed();
  void examine(process::Process& process);
  void examine_native(ProbedProcess& target, const process::Mapping& mapping, bool is_program);
  void examine_managed(ProbedProcess& target, const process::Mapping& mapping);
  bool add_probes(const ProbedProcess& target, HeapProbes::Heap heap, const FileProbes& probes);
  void unwatch(ProbedProcess& target);
  void apply(HeapProbes::Heap heap, const Watcher::Change& change);
  void lose_frees(Nanos until);
  void follow_cgroup();
  void check_leader(ProbedProcess& target, Nanos time);
  void tell_of(const ProbedProcess& target, std::string_view finding);

  const BpfParts parts_;
  const std::uint8_t event_;
  ProbeRecorder recorder_;
  std::map<Key, ProbedProcess> targets_;
  std::map<std::uint32_t, Key> keys_;  // by the id of a process
  Key last_key_ = 0;
  std::optional<Key> command_;  // while it has yet to exec
  std::set<Key> probed_;
  std::set<Pid> changed_;
  // By the file, and whether returns may be probed. Each lasts while it is used, and holds its file open.
  std::map<std::pair<FileKey, bool>, std::weak_ptr<const AllocatorPlan>> allocator_plans_;
  std::set<FileKey> not_managed_;
  std::set<std::string> told_;
  bool is_running_ = false;
  bool has_dead_blocks_ = false;
  std::uint64_t frees_lost_ = 0;
  Nanos cgroup_listed_ = 0;
  Nanos blocks_swept_ = 0;
  HeapProbes probes_{parts_};
};

}  // namespace skewless::capture
