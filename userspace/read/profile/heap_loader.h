// Matches a recording's sampled allocations with their releases. It holds only the blocks that are live.
#pragma once

#include <boost/container/small_vector.hpp>
#include <deque>
#include <limits>
#include <map>
#include <optional>
#include <set>

#include "core/base/id_map.h"
#include "read/profile/catalog.h"
#include "read/profile/heap_watches.h"
#include "read/profile/load.h"
#include "read/profile/managed_loader.h"
#include "read/profile/reorder.h"

namespace skewless::profile {

class HeapLoader {
 public:
  HeapLoader(const Catalog& catalog, const LoadOptions& options, Profile& profile);

  // Without a thread, the filters have left it out.
  void add(const recording::HeapBlock& block, std::optional<ThreadId> thread, StackId stack);
  void add(const recording::HeapRelease& release);
  void add(const recording::HeapUse& use);
  void add(const recording::HeapClass& named) { managed_.add(named); }
  // Fills in Profile::heap, and the blocks of its timeline. `kept` is the time that the filters leave.
  void finish(TimeSpan kept);
  // Whether managed code has allocated more than the processes that have none.
  bool is_mostly_managed() const;

 private:
  using BlockKey = std::pair<recording::ProcessId, std::uint64_t>;
  // What is in use of a block, from one time on. Only a measured mapping can have more than one, or none.
  struct Part {
    Nanos time = 0;
    std::uint64_t size = 0;
    std::uint64_t bytes = 0;  // that it stands for
    bool is_older = false;
  };
  struct LiveBlock {  // NOLINT(bugprone-exception-escape): moving a small_vector allocates nothing
    TimedBlock whole;
    bool is_kept = false;
    bool is_measured = false;
    bool is_counted = false;
    Nanos followed_until = HeapWatches::kForever;
    std::uint64_t size_left = 0;
    std::uint64_t used = 0;  // by all parts
    std::uint64_t most_used = 0;
    boost::container::small_vector<Part, 1> parts;
  };
  struct Step {
    Nanos time = 0;
    recording::ProcessId process = 0;
    double bytes = 0;
    bool is_older = false;
  };

  // Whether what ends then is no part of the profile.
  bool is_before_start(Nanos time) const { return has_older_ && time < start_; }
  bool goes_on(const LiveBlock& block) const { return is_followed_ && block.whole.until > catalog_.end; }
  std::uint32_t tally_of(recording::ThreadId recorded, ThreadId thread, StackId stack, bool is_managed);
  void end_heaps_before(Nanos time);
  void grow(recording::ProcessId process, LiveBlock& block, std::uint64_t size, Nanos time, bool is_older);
  // To `size`, the newest parts first. Without a time they are not freed, but stay to the end.
  void shrink(recording::ProcessId process, LiveBlock& block, std::uint64_t size, std::optional<Nanos> time);
  void count(LiveBlock& block);
  void close(recording::ProcessId process, LiveBlock& block, std::optional<Nanos> time);
  void add_step(const Step& step);
  void follow_peak(const Step& step);
  void correct_growth();
  void add_up(const TimedBlock& block);

  const Catalog& catalog_;
  Profile& profile_;
  Heap& heap_;
  const Nanos start_;
  const bool has_older_;
  const bool is_followed_;
  const HeapWatches watches_;
  ManagedLoader managed_{catalog_, watches_, profile_};
  std::array<IdMap<std::uint64_t, std::uint32_t>, 2> tallies_;  // native and managed, by thread and stack
  std::set<recording::ProcessId> probed_;
  IdMap<BlockKey, LiveBlock> live_;
  // Releases of blocks that are not known: thinned, lost, or still to come because their stack waited for a table.
  std::multimap<BlockKey, recording::HeapRelease> early_;
  std::deque<BlockKey> early_order_;

  Reorder<Step> steps_;
  std::multimap<Nanos, recording::ProcessId> process_ends_;  // and ends of watches, that are still to come
  std::map<recording::ProcessId, double> bytes_of_process_;
  Nanos now_ = start_;
  // These leave out the older blocks but not their releases, so they can be negative.
  double bytes_now_ = 0;
  double most_bytes_ = std::numeric_limits<double>::lowest();
};

}  // namespace skewless::profile
