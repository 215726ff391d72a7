// Recording what the probes see: when they were in place, and what their samples stand for.
#pragma once

#include <map>
#include <set>

#include "capture/features/heap/heap_probes.h"
#include "capture/features/heap/live_blocks.h"
#include "capture/features/heap/managed_heap.h"
#include "capture/features/heap/probed_mappings.h"

namespace skewless::capture {

// A target, which has probes or may come to.
struct ProbedProcess {
  using FileKey = std::pair<std::uint64_t, std::uint64_t>;  // its device and inode
  struct Allocator {
    std::shared_ptr<const AllocatorPlan> plan;
    bool is_program = false;
  };

  Watcher::Key key = 0;
  Pid pid = 0;
  std::shared_ptr<process::Process> process;  // null for the command until its exec
  bool wants_native = false;
  bool is_from_start = false;
  bool is_over = false;
  Nanos native_since = 0;
  std::set<FileKey> examined_for_native, examined_for_managed;
  std::map<FileKey, Allocator> allocators;
  bool has_managed_probes = false;
  std::optional<ManagedHeap> managed;
  ProbedMappings mappings;
  std::map<recording::Watched, Nanos> open_watches;
  Nanos leaderless_since = 0;
};

class ProbeRecorder {
 public:
  ProbeRecorder(pipeline::Recorder& recorder, LiveBlocks& blocks, std::uint64_t managed_interval)
      : recorder_(recorder), blocks_(blocks), managed_interval_(managed_interval) {}

  // For probes that have come or gone.
  void add_watch(ProbedProcess& target, HeapProbes::Heap heap, const Watcher::Change& change);
  // Ends its watch of frees, if it has one, and begins another.
  void restart_frees(ProbedProcess& target, Nanos time);
  void begin_segment() { classes_written_.clear(); }
  void repeat_open_watches(const ProbedProcess& target);

  // Passes the changes to its blocks on, as of `time`.
  ProbedMappings::Tell teller(const ProbedProcess& target, std::uint64_t time);
  // Does the work of ProbedHeaps::describe. `target` is null if the process is not known as one.
  void describe(ProbedProcess* target, FinishedStack& finished, const skl_allocation& allocation);

 private:
  void write(const ProbedProcess& target, recording::HeapWatch watch);
  void end_frees(ProbedProcess& target, Nanos time);
  std::uint32_t class_number(const std::string& name);
  void describe_managed(ManagedHeap& heap, const skl_allocation& allocation, recording::Sample& sample);

  pipeline::Recorder& recorder_;
  LiveBlocks& blocks_;
  const std::uint64_t managed_interval_;
  std::map<std::string, std::uint32_t> classes_;  // the numbers by which a recording knows them
  std::set<std::uint32_t> classes_written_;
  std::vector<Address> frames_;
};

}  // namespace skewless::capture
