// Where the probes go in a file that holds an allocator, HotSpot or Go's runtime.
#pragma once

#include <memory>
#include <vector>

#include "capture/kernel/uprobes.h"
#include "core/elf/elf_file.h"

namespace skewless::capture {

// Each list begins with what is called most, since without sessions the probes are removed one by one.
struct FileProbes {
  std::shared_ptr<Fd> file;
  std::vector<kernel::Uprobe> allocations;
  std::vector<kernel::Uprobe> frees;  // also what both frees and allocates

  bool is_empty() const { return allocations.empty() && frees.empty(); }
};

struct AllocatorPlan {
  FileProbes probes;
  std::vector<std::pair<FileOffset, FileOffset>> code;  // a stack that passes through it is within the allocator
};

// Without probes unless the file defines malloc, or the like of jemalloc, tcmalloc or mimalloc. In a program, what it
// does not export counts too.
AllocatorPlan plan_allocator(const std::shared_ptr<Fd>& file, std::uint8_t event, bool is_program,
                             bool may_probe_returns);

struct ManagedPlan {
  enum class Runtime : std::uint8_t { none, hotspot, go };

  Runtime runtime = Runtime::none;
  FileProbes probes;    // none if this build of the runtime cannot be probed
  FileProbes go_spans;  // for a Go program that does not sample by itself
  bool go_samples = false;
  ElfAddress go_rate = 0;   // of runtime.MemProfileRate, unless the file is stripped
  ElfAddress go_total = 0;  // of gcController.totalAlloc, if it was found
};

ManagedPlan plan_managed(const std::shared_ptr<Fd>& file, std::uint8_t event);

}  // namespace skewless::capture
