// The sampled mappings of a process that probes watch. The kernel tells only which addresses are unmapped, and this
// finds the blocks that they were parts of.
#pragma once

#include <functional>
#include <map>

#include "abi/events.h"
#include "core/base/units.h"

namespace skewless::capture {

class ProbedMappings {
 public:
  // It gets a skl_heap_change with its block, bytes and address, as the library would send them.
  using Tell = std::function<void(std::uint64_t change, std::uint64_t block, std::uint64_t bytes, Address address)>;

  void map(Address start, std::uint64_t bytes, std::uint64_t block, const Tell& tell);
  void unmap(Address start, std::uint64_t bytes, const Tell& tell);

 private:
  struct Range {
    Address end = 0;
    std::uint64_t block = 0;
  };
  void add(Address start, Range range, const Tell& tell);

  std::map<Address, Range> ranges_;
};

}  // namespace skewless::capture
