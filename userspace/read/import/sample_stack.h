// A sample's stack: from the kernel's call chain, or by walking its copy of the user stack.
#pragma once

#include "read/import/mapped_files.h"

namespace skewless::importing {

// Lookup addresses, each part leaf first.
struct SampleStack {
  std::vector<Address> user;
  std::vector<Address> kernel;
  recording::StackEnd end = SKL_END_COMPLETE;

  // Replaces what it holds.
  void read(const PerfSample& sample, const PerfEvent& event, const process::AddressSpace& memory, MappedFiles& files);
};

}  // namespace skewless::importing
