// A profile as pprof messages small enough for a server that aggregates them.
#pragma once

#include <functional>
#include <string>

#include "read/profile/profile.h"

namespace skewless::formats {

struct PartLimits {
  Nanos start_unix = 0;  // the parts of one kind divide this time among them
  Nanos end_unix = 0;
  std::size_t samples = 0;
  std::size_t frames = 0;   // a deeper stack keeps its innermost
  std::size_t bytes = 0;    // before compression
  std::size_t cgroups = 0;  // that get labels; the least busy of more share the label cgroup=[other]
  std::size_t labels = 0;   // of a sample
  std::size_t label_bytes = 0;
};

struct PprofPart {
  bool waiting = false;  // it holds off-CPU time, and no CPU time
  std::string gzipped;
  std::size_t plain_bytes = 0;
};

// A server makes a series of each set of labels, so a sample has only those of its cgroup. A stack's root is the name
// of its process.
void write_pprof_parts(const profile::Profile& profile, const PartLimits& limits,
                       const std::function<void(const PprofPart&)>& take);

}  // namespace skewless::formats
