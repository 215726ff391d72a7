// Fills in Profile::waits.
#pragma once

#include <map>

#include "read/profile/intervals.h"
#include "read/profile/stacks.h"
#include "read/profile/tasks.h"

namespace skewless::profile {

class WaitLoader {
 public:
  WaitLoader(const Catalog& catalog, const LoadOptions& options, const TaskIds& ids, Stacks& stacks, Profile& profile);

  void add(const recording::Sample& sample);
  void add(const recording::Wait& wait);
  void add(const recording::TaskWait& wait);
  void add(const recording::Marker& marker);
  void finish();

 private:
  // With its stacks resolved, which must be done in their segment.
  struct Resolved {
    recording::Wait wait;
    WaitTally tally;
  };

  void drop_sampled_waits();
  Resolved resolve(const recording::Wait& wait);
  std::uint32_t tally_like(WaitTally like);
  // The length of the parts that --from, --to and the chosen intervals leave.
  Nanos kept_length(recording::ThreadId thread, std::uint64_t task, TimeSpan span) const;
  bool passes_filters(const WaitTally& tally) const;
  void keep(Resolved resolved);

  const LoadOptions& options_;
  Stacks& stacks_;
  Profile& profile_;
  Waits& waits_;
  TimeSpan kept_;
  bool is_timed_;  // every sample and wait is kept by itself
  std::unordered_map<recording::ThreadId, TaskId> task_ids_;
  std::map<WaitTally::Key, std::uint32_t> tally_ids_;
  std::map<TaskId, Resolved> unfinished_;
  IdMap<std::pair<std::uint32_t, std::uint64_t>, Nanos> task_waits_since_;  // by thread and task
};

}  // namespace skewless::profile
