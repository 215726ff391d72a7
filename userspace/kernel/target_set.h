#pragma once

#include "abi/maps.h"
#include "base/fd.h"
#include "base/units.h"

namespace skewless::kernel {

// The pids to sample. It outlives a Sampler, so that the settings can change without losing them.
class TargetSet {
 public:
  // With `follows_children`, the BPF programs add each child that a target forks.
  explicit TargetSet(bool follows_children);

  bool follows_children() const { return follows_children_; }
  int fd() const { return map_.get(); }
  void add(Pid pid, skl_target how);
  bool contains(Pid pid) const;

 private:
  bool follows_children_;
  Fd map_;
  MappedMemory bytes_;
};

}  // namespace skewless::kernel
