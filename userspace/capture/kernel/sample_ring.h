#pragma once

#include <string_view>

#include "core/base/fd.h"

namespace skewless::kernel {

// The reading end of the BPF ring buffer. libbpf's reader cannot stop at a position taken beforehand, which is how the
// collector knows that it has seen every mapping older than the samples.
class SampleRing {
 public:
  SampleRing(int fd, std::size_t size);

  // Readable after a wake-up. Poll it edge-triggered: it is also readable whenever it holds anything.
  int fd() const { return fd_; }
  std::uint64_t end() const;
  bool is_empty() const { return position_ == end(); }

  // The next record before `end`, valid until the next call; empty if there is none, or it is still being written.
  std::string_view next(std::uint64_t end);

 private:
  int fd_;
  std::size_t size_;
  MappedMemory consumer_;
  MappedMemory producer_;  // a page with the position, then the data twice over, so that no record wraps
  std::uint64_t position_ = 0;
  std::uint64_t released_ = 0;
};

}  // namespace skewless::kernel
