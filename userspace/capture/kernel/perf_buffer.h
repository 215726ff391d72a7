// The ring that the perf events of one CPU write their records to.
#pragma once

#include <linux/perf_event.h>

#include <cstring>
#include <optional>
#include <string>

#include "core/base/fd.h"
#include "core/base/units.h"

namespace skewless::kernel {

struct MemoryLockLimit : Error {
  MemoryLockLimit()
      : Error(
            "cannot map the kernel's buffers: you may not lock that much memory. Raise 'ulimit -l' or "
            "kernel.perf_event_mlock_kb, or end your other profilers.") {}
};

class PerfBuffer {
 public:
  // Its descriptor becomes readable when it is a quarter full. Nothing if the CPU is offline. Throws
  // MemoryLockLimit.
  static std::optional<PerfBuffer> open(perf_event_attr owner, Pid tid, int cpu, std::size_t bytes);

  int fd() const { return event_.get(); }
  int cpu() const { return cpu_; }
  std::size_t size() const { return data_.size(); }

  // Takes note of what the kernel has written by now, and gives how many bytes of that are unread.
  std::size_t refresh();
  // Of what was written by then. Empty at the end; it lasts until pop().
  std::string_view front();
  void pop(std::string_view record);

 private:
  PerfBuffer(Fd event, int cpu, MappedMemory memory);
  perf_event_mmap_page& control() const { return *memory_.data<perf_event_mmap_page>(); }

  Fd event_;
  int cpu_;
  MappedMemory memory_;
  std::string_view data_;
  __u64 head_ = 0;
  std::string wrapped_;
};

template <typename Layout>
Layout layout_of(std::string_view record) {
  Layout layout{};
  std::memcpy(&layout, record.data(), std::min(sizeof layout, record.size()));
  return layout;
}

struct LostRecord {
  perf_event_header header;
  std::uint64_t id, count;
};

// Of any record but a sample.
inline Nanos closing_time(std::string_view record) {
  return layout_of<Nanos>(record.substr(record.size() - sizeof(Nanos)));
}

}  // namespace skewless::kernel
