// Fills in Profile::waits.
#pragma once

#include <map>
#include <tuple>

#include "read/profile/stacks.h"
#include "read/profile/tasks.h"

namespace skewless::profile {

class WaitLoader {
 public:
  WaitLoader(const Catalog& catalog, const LoadOptions& options, const TaskIds& ids, Stacks& stacks, Profile& profile);

  void add(const recording::Sample& sample);
  void add(const recording::Wait& wait);
  void finish();

 private:
  // With its stacks resolved, which must be done in their segment.
  struct Resolved {
    recording::Wait wait;
    WaitTally tally;
  };
  using TallyKey = std::tuple<TaskId, StackId, bool, bool, bool, recording::WakerKind, TaskId, StackId, std::string>;

  Resolved resolve(const recording::Wait& wait);
  void keep(Resolved resolved);

  const LoadOptions& options_;
  Stacks& stacks_;
  Profile& profile_;
  Waits& waits_;
  TimeSpan kept_;
  std::unordered_map<recording::ThreadId, TaskId> task_ids_;
  std::map<TallyKey, std::uint32_t> tally_ids_;
  std::map<TaskId, Resolved> unfinished_;
};

}  // namespace skewless::profile
