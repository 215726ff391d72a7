// Forks, execs, exits, names and executable mappings, from a dummy perf event on each CPU.
#pragma once

#include <map>
#include <vector>

#include "capture/kernel/perf_buffer.h"
#include "capture/kernel/scope.h"
#include "core/process/events.h"

namespace skewless::kernel {

class TaskEvents {
 public:
  // A target can map memory on any CPU, so this listens on all, whichever are sampled. With `of_threads` it hears only
  // of those that attach() is given, which needs no privilege.
  explicit TaskEvents(bool of_threads = false);
  void attach(const Scope& scope);

  void set_enabled(bool enabled);
  // By CPU. Each is readable when its buffer is a quarter full.
  std::map<int, int> fds() const;

  struct Batch {
    std::vector<process::TaskEvent> events;  // in order
    std::uint64_t lost = 0;
    bool overflowed = false;       // a buffer was full; the kernel gives the count only with its next record
    std::vector<Nanos> throttles;  // of CPU clocks whose records go to these buffers
  };
  // What happened up to `time`, which must have been read from the clock before this call. An event that follows from
  // another on a different CPU then never comes in an earlier batch.
  Batch take_until(Nanos time);

  struct ReturnedCpu {
    int cpu;
    int fd;
    Nanos missed_since;
  };
  // Listens again on the CPUs that have come online. Call it often while it is enabled: it looks once a second.
  std::vector<ReturnedCpu> follow_returning_cpus();

 private:
  struct Buffer {
    PerfBuffer ring;
    Nanos enabled_for = 0;  // by the kernel's count
    Nanos last_alive = 0;   // the time that this stands for
  };
  bool add_cpu(int cpu);
  static void read(PerfBuffer& ring, Nanos time, Batch& batch);

  bool of_threads_;
  std::vector<Buffer> buffers_;
  ScopeEvents thread_events_;
  Nanos checked_ = 0;
};

}  // namespace skewless::kernel
