#pragma once

#include <unordered_map>

#include "abi/maps.h"
#include "core/base/fd.h"
#include "core/base/units.h"

namespace skewless::kernel {

// The pids to sample. It outlives an engine, so that the settings can change without losing them.
class TargetSet {
 public:
  // With `follows_children`, the engine adds each child that a target forks.
  explicit TargetSet(bool follows_children) : follows_children_(follows_children) {}

  bool follows_children() const { return follows_children_; }
  // Moves the set into a BPF map, and gives that. Negative, with errno set, if none can be made.
  int share();
  void add(Pid pid, skl_target how);
  bool contains(Pid pid) const;

 private:
  bool follows_children_;
  std::unordered_map<Pid, skl_target> unshared_;
  Fd map_;
  MappedMemory bytes_;
};

}  // namespace skewless::kernel
