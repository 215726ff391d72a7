// The profiler's side of skewless/detail/marker_layout.h. The program can change any byte at any time, so each value
// is copied once and then checked, and none is trusted as an index, a size or a process id.
#pragma once

#include <skewless/detail/marker_layout.h>

#include <cstdint>
#include <map>
#include <optional>

#include "capture/features/markers/raw_marker.h"
#include "capture/features/markers/thread_ids.h"
#include "core/base/fd.h"

namespace skewless::markers {

// When markers count: those from before `resumed` were made during a pause, and other times cannot be true.
struct Window {
  Nanos opened = 0;
  Nanos resumed = 0;
};

class SharedMemory {
 public:
  // Whether this is a memfd of the right size that can never shrink. Asks no file system, so it cannot be made to wait.
  static bool is_sealed(int fd);

  // Maps such a file of process `pid`. Throws Error.
  SharedMemory(Pid pid, int fd);
  SharedMemory(const SharedMemory&) = delete;
  ~SharedMemory();

  skewless_marker_address profiler() const;  // the one that the process was told of
  // Makes us its only reader, unless another profiler is. Nothing below may be called before this has succeeded.
  bool lock();
  // Children that the process forks will hand their memory to `profiler`.
  void start(const skewless_marker_address& profiler);
  void stop();
  void discard(ThreadIds& ids);  // all that was marked or lost until now

  // Delivers until tally.work reaches `limit`. False once the program has let go and everything is read.
  bool drain(const Deliver& deliver, const Window& window, ThreadIds& ids, std::uint64_t limit, Tally& tally);

 private:
  struct Progress {
    Pid tid = 0;  // 0 until it is known
    Nanos first_seen = 0;
    std::uint32_t read_bytes = 0;
  };

  skewless_marker_head& head() const { return memory_.data<skewless_marker_memory>()->head; }
  skewless_marker_chunk& chunk(std::uint32_t index) const {
    return memory_.data<skewless_marker_memory>()->chunks[index];
  }
  bool program_holds_it() const;
  std::vector<std::uint32_t> chunks_in_order() const;
  bool read_chunk(std::uint32_t index, const Deliver& deliver, const Window& window, ThreadIds& ids, Tally& tally);
  void close_chunks_of_dead_threads();
  void release(std::uint32_t index);

  Pid pid_;
  Pid own_pid_ = 0;
  Nanos clock_offset_;
  Fd file_;
  MappedMemory memory_;
  bool recording_ = false;
  std::map<std::uint32_t, Progress> progress_;  // by chunk
  std::size_t sweep_at_ = 0;
  std::uint64_t lost_seen_ = 0;
};

}  // namespace skewless::markers
