// Making ready for the virtual machines that run before a capture starts.
#pragma once

#include <memory>
#include <vector>

#include "capture/sources/bpf/process_views.h"

namespace skewless::capture {

// A sample that the collector has to finish has its machine's frames read late, when the garbage collector may have
// moved what they point to. So the kernel is given what it needs for the very first one.
class AttachedVms {
 public:
  // Finds them among these processes, and waits up to two seconds for their tables.
  void prepare(const std::vector<Pid>& pids, pipeline::Pipeline& pipeline);
  // Once the pipeline has read the processes, and before a clock runs.
  void publish(pipeline::Pipeline& pipeline, ProcessViews& views);

 private:
  std::vector<Pid> pids_;
  std::vector<std::shared_ptr<process::MappedFile>> files_;  // which keep their tables
};

}  // namespace skewless::capture
