#pragma once

#include <atomic>
#include <span>

#include "core/base/fd.h"

namespace skewless::kernel {

// Maps a BPF map or a perf buffer. Children do not inherit it, so that none keeps the kernel's object alive.
inline MappedMemory map_shared(int fd, std::size_t size, int protection = PROT_READ | PROT_WRITE, off_t offset = 0) {
  MappedMemory memory("map the kernel's buffers", size, protection, MAP_SHARED, fd, offset);
  madvise(memory.data(), size, MADV_DONTFORK);
  return memory;
}

template <typename T>
std::span<T> span_of(const MappedMemory& memory) {
  return {memory.data<T>(), memory.size() / sizeof(T)};
}

// For a value that the kernel, or another process, reads or writes at the same time.
template <typename T>
T load_acquire(const T& shared) {
  return std::atomic_ref(const_cast<T&>(shared)).load(std::memory_order_acquire);
}
template <typename T>
void store_release(T& shared, std::type_identity_t<T> value) {
  std::atomic_ref(shared).store(value, std::memory_order_release);
}

}  // namespace skewless::kernel
