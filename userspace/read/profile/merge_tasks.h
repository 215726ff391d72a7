// The processes and threads of several profiles in the tables of one. One that lives through several is there once.
#pragma once

#include <string>
#include <unordered_map>

#include "read/profile/merge.h"

namespace skewless::profile {

class TaskMerger {
 public:
  TaskMerger(const MergeOptions& options, Profile& sum);

  void add(const Profile& part);
  // By the ids of the last part.
  ProcessId process(ProcessId id) const { return process_ids_[id]; }
  ThreadId thread(ThreadId id) const { return thread_ids_[id]; }
  TaskId task(TaskId id) const { return id == kNoTask ? id : task_ids_[id]; }

  // Whether some were merged by name unasked, to bound the memory.
  bool ran_out_of_room() const { return ran_out_of_room_; }

 private:
  using Ids = std::unordered_map<std::string, std::uint32_t>;
  struct Table {
    Ids by_identity;
    Ids by_name;
  };
  struct Place {
    std::uint32_t id;
    bool joins;  // it is seen for the first time, and has the row of others of its name
  };

  Place place_in(Table& table, std::size_t size, const std::string& identity, const std::string& name, bool has_ended);
  std::uint32_t origin_of(const Profile& part);
  void add_waiting_tasks(const Profile& part, std::uint32_t origin);

  const MergeOptions& options_;
  Profile& sum_;
  Ids origins_, programs_, tasks_;
  Table processes_, threads_;
  bool ran_out_of_room_ = false;
  std::vector<std::uint32_t> process_ids_, thread_ids_, task_ids_;
};

}  // namespace skewless::profile
