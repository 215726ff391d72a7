#pragma once

#include "abi/maps.h"
#include "base/fd.h"
#include "base/units.h"

namespace skewless::kernel {

// The pids to sample. The BPF programs add each target's children. It outlives a Sampler, so that the settings can
// change without losing them.
class TargetSet {
 public:
  TargetSet();

  int fd() const { return map_.get(); }
  void add(Pid pid, skl_target how);
  bool contains(Pid pid) const;

 private:
  Fd map_;
  MappedMemory bytes_;
};

}  // namespace skewless::kernel
