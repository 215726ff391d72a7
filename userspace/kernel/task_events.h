// Forks, execs, exits, names and executable mappings, from a dummy perf event on each CPU.
#pragma once

#include <map>
#include <vector>

#include "base/fd.h"
#include "process/events.h"

namespace skewless::kernel {

class TaskEvents {
 public:
  // A target can map memory on any CPU, so this listens on all that are online, whichever are sampled.
  TaskEvents();

  void set_enabled(bool enabled);
  // By CPU. Each is readable when its buffer is a quarter full.
  std::map<int, int> fds() const;

  struct Batch {
    std::vector<process::Event> events;  // in order
    std::uint64_t lost = 0;
    bool overflowed = false;       // a buffer was full; the kernel gives the count only with its next record
    std::vector<Nanos> throttles;  // of CPU clocks whose records go to these buffers
  };
  // What happened up to `time`, which must have been read from the clock before this call. An event that follows from
  // another on a different CPU then never comes in an earlier batch.
  Batch take_until(Nanos time);

 private:
  struct Buffer {
    int cpu;
    Fd event;
    MappedMemory memory;
  };
  static void read(Buffer& buffer, Nanos time, Batch& batch);

  std::vector<Buffer> buffers_;
};

}  // namespace skewless::kernel
