// The code of several profiles in the tables of one: libraries, files, functions, locations and stacks.
#pragma once

#include <string>
#include <unordered_map>

#include "read/profile/merge.h"
#include "read/profile/trees.h"

namespace skewless::profile {

// Only what is asked for is taken over.
class StackMerger {
 public:
  StackMerger(const MergeOptions& options, Profile& sum) : options_(options), sum_(sum) {}

  // The ids that the others take are of this part, which must outlive their use.
  void begin(const Profile& part);
  LibraryId library(LibraryId id);
  FunctionId function(FunctionId id);
  StackId whole(StackId id);
  // As much of it as the detail has room for.
  StackId running(StackId id);
  // Adds to Profile::time_in_callers. `factor` is the periods of the sum in one of the part.
  void count_callers(double factor);

  // Of a graph: how many periods are in "[rare calls]".
  std::uint64_t rare_periods() const;

 private:
  static constexpr std::uint32_t kUnknown = ~0U;

  FileId file(FileId id);
  LocationId location(LocationId id);
  StackId push(StackId caller, LocationId location);
  void choose_branches();
  StackId outermost_kept(StackId id) const;

  const MergeOptions& options_;
  Profile& sum_;
  std::unordered_map<std::string, LibraryId> libraries_;
  std::unordered_map<std::string, FileId> files_{{"", 0}};
  IdMap<std::uint64_t, FunctionId> functions_;  // by identity
  IdMap<std::uint64_t, LocationId> locations_;  // by hash
  std::vector<bool> has_file_;                  // by function, since to look at each would miss the cache
  TreeIndex<Stack> stacks_{sum_.stacks};
  std::size_t parts_ = 0;
  std::size_t calls_ = 0;            // in the stacks, with the inlined ones
  std::uint64_t least_periods_ = 1;  // of a branch of a graph, even a known one
  std::optional<LocationId> rare_calls_;

  const Profile* part_ = nullptr;
  bool has_scripts_ = false;
  // By the part's ids.
  std::vector<std::uint32_t> library_ids_, file_ids_, function_ids_, location_ids_, stack_ids_;
  std::vector<StackId> kept_callers_;  // of a graph: the longest start of a stack that has room

  std::vector<StackId> path_;  // scratch
};

}  // namespace skewless::profile
