// Owners of descriptors and memory mappings.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <utility>

#include "core/base/error.h"

namespace skewless {

class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(other.release()) {}
  Fd& operator=(Fd other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Fd() {
    if (fd_ < 0) return;
    const int cause = errno;  // a failed call's errno outlives the clean-up after it
    close(fd_);
    errno = cause;
  }

  int get() const { return fd_; }
  int release() { return std::exchange(fd_, -1); }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

class MappedMemory {
 public:
  MappedMemory() = default;
  // `action` completes "cannot ..." in the error.
  MappedMemory(std::string_view action, std::size_t size, int protection, int flags, int fd = -1, off_t offset = 0)
      : data_(mmap(nullptr, size, protection, flags, fd, offset)), size_(size) {
    if (data_ == MAP_FAILED) fail_to(action, errno);
  }
  MappedMemory(MappedMemory&& other) noexcept
      : data_(std::exchange(other.data_, nullptr)), size_(std::exchange(other.size_, 0)) {}
  MappedMemory& operator=(MappedMemory other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~MappedMemory() {
    if (data_ != nullptr) munmap(data_, size_);
  }

  template <typename T = char>
  T* data() const {
    return static_cast<T*>(data_);
  }
  std::size_t size() const { return size_; }

 private:
  void* data_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace skewless
