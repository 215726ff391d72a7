// The cgroups that processes are in, each described once.
#pragma once

#include <memory>
#include <unordered_map>

#include "core/base/cgroup.h"
#include "core/base/units.h"

namespace skewless::process {

struct CgroupPath {
  std::string text;  // empty if it is unknown
  bool is_version_1 = false;
};

// From /proc/PID/cgroup: that of version 2 or, if that is the root, one of version 1.
CgroupPath read_cgroup(Pid tid);

struct KnownCgroup {
  Cgroup cgroup;
  bool is_version_1 = false;
  Nanos next_look = 0;  // for its container's name
  Nanos look_interval = 10 * kMillisecond;
};

class Cgroups {
 public:
  // Users can make any number of cgroups and write some of the runtimes' files. So looking for names may take this long
  // at once, and a hundredth of the time in the long run.
  explicit Cgroups(Nanos longest_look = 300 * kMillisecond) : longest_look_(longest_look) {}

  const std::shared_ptr<KnownCgroup>& at(const CgroupPath& path);
  // A runtime may write a container's name down after it has started it, so that is looked for again, ever more seldom.
  const Cgroup& describe(KnownCgroup& known);
  void forget_unused();

 private:
  std::unordered_map<std::string, std::shared_ptr<KnownCgroup>> by_path_;
  Nanos longest_look_;
  Nanos paid_until_ = 0;  // when the time spent so far will have been a hundredth
};

}  // namespace skewless::process
