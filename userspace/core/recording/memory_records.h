// Records of resident memory and of sampled heap blocks.
// `kKind` and the order in `fields()` are the format: see records.h.
#pragma once

#include "core/recording/record_fields.h"

namespace skewless::recording {

struct ResidentMemory {
  static constexpr int kKind = 12;
  ProcessId process = 0;
  Nanos time = 0;
  std::uint64_t bytes = 0;
  auto fields() { return std::tie(process, time, bytes); }
};

// A sampled block, or a part of it, was freed. It may come before the block's sample, and there may be none.
struct HeapRelease {
  static constexpr int kKind = 27;
  ProcessId process = 0;
  Nanos time = 0;
  std::uint64_t block = 0;
  std::uint64_t bytes = 0;

  auto fields() { return std::tie(process, time, block, bytes); }
};

// A sampled block of an earlier segment, as it stands now. It comes before anything else about the block in this
// segment, before its process ends, and at the end of a recording that is a window of a longer capture.
struct HeapBlock {
  static constexpr int kKind = 28;
  ThreadId thread = 0;  // these are as in its Sample
  StackId stack = 0;
  StackEnd stack_end = SKL_END_COMPLETE;
  Nanos time = 0;
  std::uint32_t periods = 1;
  std::uint64_t block = 0;
  std::uint64_t bytes = 0;
  std::uint64_t bytes_left = 0;
  std::uint64_t touched = 0;  // as in HeapUse

  auto fields() { return std::tie(thread, stack, stack_end, time, periods, block, bytes, bytes_left, touched); }
};

// How much of a large mapping is in memory. Its number has SKL_HEAP_MEASURED set, and it begins with nothing.
struct HeapUse {
  static constexpr int kKind = 29;
  ProcessId process = 0;
  Nanos since = 0;  // when it was last seen to be otherwise
  Nanos time = 0;
  std::uint64_t block = 0;
  std::uint64_t touched = 0;

  auto fields() { return std::tie(process, since, time, block, touched); }
};

// What probes on a process's own functions can see.
enum class Watched : std::uint8_t { allocations, frees, managed };

// A time for which such probes were in place. One with the same process, kind and start replaces it.
struct HeapWatch {
  static constexpr int kKind = 36;
  ProcessId process = 0;
  Watched what{};
  Nanos start = 0;
  Nanos end = 0;  // 0: they still are, or were until the process or the capture ended
  // Of a watch of allocations that has ended:
  Nanos spent = 0;                  // what all probes took from the busiest CPU's threads
  std::uint64_t private_bytes = 0;  // that the process had in memory soon after; 0 if not known
  // Of a watch of a managed heap, if its runtime counts all that it allocates:
  std::uint64_t total_bytes = 0;
  Nanos counted_at = 0;

  auto fields() { return std::tie(process, what, start, end, spent, private_bytes, total_bytes, counted_at); }
};

// The class of a managed allocation. It comes before the first such sample of every segment.
struct HeapClass {
  static constexpr int kKind = 37;
  std::uint32_t id = 0;
  std::string name;

  auto fields() { return std::tie(id, name); }
};

}  // namespace skewless::recording
