#include "capture/kernel/sample_ring.h"

#include <linux/bpf.h>

#include "capture/kernel/shared_memory.h"
#include "core/base/units.h"

namespace skewless::kernel {
namespace {

std::size_t page_bytes() { return static_cast<std::size_t>(getpagesize()); }

}  // namespace

SampleRing::SampleRing(int fd, std::size_t size)
    : fd_(fd),
      size_(size),
      consumer_(map_shared(fd, page_bytes())),
      producer_(map_shared(fd, page_bytes() + 2 * size, PROT_READ, getpagesize())) {}

std::uint64_t SampleRing::end() const { return load_acquire(*producer_.data<std::uint64_t>()); }

std::string_view SampleRing::next(std::uint64_t end) {
  // Every sample reads this position, so writing it takes a cache line from every sampled CPU.
  const auto release = [&] { store_release(*consumer_.data<std::uint64_t>(), released_ = position_); };
  if (position_ - released_ > size_ / 16) release();
  while (position_ < end) {
    const char* header = producer_.data() + page_bytes() + position_ % size_;
    const std::uint32_t word = load_acquire(*reinterpret_cast<const std::uint32_t*>(header));
    if ((word & BPF_RINGBUF_BUSY_BIT) != 0) break;
    const std::size_t length = word & ~std::uint32_t{BPF_RINGBUF_DISCARD_BIT};
    position_ += (BPF_RINGBUF_HDR_SZ + length + 7) / 8 * 8;
    if ((word & BPF_RINGBUF_DISCARD_BIT) == 0) return {header + BPF_RINGBUF_HDR_SZ, length};
  }
  release();
  return {};
}

}  // namespace skewless::kernel
