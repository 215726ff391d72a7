// Matches a recording's sampled allocations with their releases. It holds only the blocks that are live.
#pragma once

#include <deque>
#include <map>
#include <optional>

#include "core/base/id_map.h"
#include "read/profile/catalog.h"
#include "read/profile/reorder.h"

namespace skewless::profile {

class HeapLoader {
 public:
  HeapLoader(const Catalog& catalog, Profile& profile);

  // Without a thread, the filters have left it out.
  void add(const recording::Sample& allocation, std::optional<ThreadId> thread, StackId stack);
  void add(const recording::HeapRelease& release);
  // Fills in Profile::heap, and the blocks of its timeline.
  void finish();

 private:
  using BlockKey = std::pair<recording::ProcessId, std::uint64_t>;
  struct LiveBlock {
    TimedBlock rest;
    std::uint64_t size_left = 0;
    bool is_kept = false;
  };
  struct Step {
    Nanos time = 0;
    recording::ProcessId process = 0;
    double bytes = 0;
  };

  void emit(const TimedBlock& block) { profile_.timeline.add(heap_.tallies[block.tally].thread, block); }
  void add_step(const Step& step);
  void follow_peak(const Step& step);
  void add_up(const TimedBlock& block);

  const Catalog& catalog_;
  Profile& profile_;
  Heap& heap_;
  IdMap<std::uint64_t, std::uint32_t> tallies_;  // by thread and stack
  IdMap<BlockKey, LiveBlock> live_;
  // Releases of blocks that are not known: thinned, lost, or still to come because their stack waited for a table.
  std::multimap<BlockKey, recording::HeapRelease> early_;
  std::deque<BlockKey> early_order_;

  Reorder<Step> steps_;
  std::multimap<Nanos, recording::ProcessId> process_ends_;  // that are still to come
  std::map<recording::ProcessId, double> bytes_of_process_;
  Nanos now_ = 0;
  double bytes_now_ = 0;
  double most_bytes_ = 0;
};

}  // namespace skewless::profile
