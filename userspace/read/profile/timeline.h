// Single events, grouped by thread or process. Beyond half a megabyte they wait in an unlinked temporary file.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/base/fd.h"
#include "core/recording/records.h"
#include "read/profile/heap.h"
#include "read/profile/ids.h"
#include "read/profile/reorder.h"

namespace skewless::profile {

struct TimedSample {
  Nanos time = 0;
  StackId stack = 0;
  std::uint32_t periods = 1;  // as recorded: each stands for Event::per_sample
  std::uint32_t cost_ns = 0;  // what taking it took from the thread
  bool waiting = false;
};

struct TimedCost {
  Nanos time = 0;
  std::uint32_t walk_ns = 0;
  std::uint32_t ring_ns = 0;
};

struct TimedMemory {
  Nanos time = 0;
  std::uint64_t bytes = 0;
};

// A begin and its end are one interval. Either is here alone only if the other is not in the recording.
struct TimedMarker {
  recording::MarkerPhase phase{};
  Nanos start = 0;
  Nanos end = 0;  // equals `start` but for an interval
  StackId stack = 0;
  std::string name;
  std::string category;
  std::string text;
};

class Timeline {
 public:
  void add(ThreadId thread, const TimedSample& sample) { append(Track::samples, thread, bytes_of(sample)); }
  void add(ThreadId thread, const TimedMarker& marker);
  void add(ThreadId thread, const TimedBlock& block) { append(Track::blocks, thread, bytes_of(block)); }
  void add(ProcessId process, const TimedCost& cost) { append(Track::costs, process, bytes_of(cost)); }
  void add(ProcessId process, const TimedMemory& memory) { append(Track::memory, process, bytes_of(memory)); }

  // In order of time, and one period at a time. Of the periods of waiting, one in every `waiting_stride` is visited.
  void samples(ThreadId thread, Nanos period, std::uint64_t waiting_stride,
               const std::function<void(const TimedSample&)>& visit) const;
  // In order of time, with each wait or weighted sample in one piece.
  void weighted_samples(ThreadId thread, const std::function<void(const TimedSample&)>& visit) const;
  // In order of time.
  void costs(ProcessId process, const std::function<void(const TimedCost&)>& visit) const;
  // As they were added.
  void memory(ProcessId process, const std::function<void(const TimedMemory&)>& visit) const;
  void blocks(ThreadId thread, const std::function<void(const TimedBlock&)>& visit) const;
  void markers(ThreadId thread, const std::function<void(const TimedMarker&)>& visit) const;

 private:
  enum class Track : std::uint8_t { samples, markers, costs, memory, blocks };
  struct Extent {
    FileOffset offset = 0;
    std::size_t size = 0;
  };
  struct Stream {
    std::vector<Extent> spilled;
    std::string buffered;
  };

  template <typename Plain>
  static std::string_view bytes_of(const Plain& value) {
    return {reinterpret_cast<const char*>(&value), sizeof value};
  }
  template <typename Item>
  void read_in_order(Track track, std::uint32_t id, Reorder<Item>& ordered) const;
  void append(Track track, std::uint32_t id, std::string_view event);
  void spill();
  // `take` removes one event from the front of the bytes.
  void read(Track track, std::uint32_t id, const std::function<void(std::string_view&)>& take) const;

  std::unordered_map<std::uint64_t, Stream> streams_;
  std::size_t buffered_bytes_ = 0;
  Fd file_;
  FileOffset file_size_ = 0;
};

}  // namespace skewless::profile
