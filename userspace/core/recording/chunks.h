// Finding and decompressing the chunks of a recording.
#pragma once

#include <zstd.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "core/base/files.h"
#include "core/recording/encoding.h"
#include "core/recording/writer.h"

namespace skewless::recording {

// A file's chunks, one after another. Most are small, so it reads ahead.
class Chunks {
 public:
  explicit Chunks(int fd, std::uint64_t most_bytes = UINT64_MAX)
      : fd_(fd), size_(file_size(fd)), most_bytes_(most_bytes) {}

  std::uint64_t size() const { return size_; }
  std::uint64_t start() const { return start_; }  // of the present one
  std::uint64_t end() const { return start_ + sizeof header_ + header_.size; }
  ChunkKind kind() const { return header_.kind; }

  // Whether there is one more. Throws if it is torn.
  bool next() {
    if (header_.size != 0) start_ = end();
    if (start_ >= std::min(size_, most_bytes_)) return false;
    std::memcpy(&header_, bytes_at(start_, sizeof header_).data(), sizeof header_);
    require(header_.size != 0 && header_.size <= kLargestChunk, "a chunk is damaged or larger than 64 MiB");
    require(end() <= size_, "its last chunk is cut short");
    return true;
  }
  // next() then gives the one that begins there.
  void go_back(std::uint64_t start) {
    start_ = start;
    header_ = {};
  }

  std::uint64_t plain_size() {
    constexpr std::uint32_t kLongestFrameHeader = 18;
    const std::string_view frame = bytes_at(start_ + sizeof header_, std::min(header_.size, kLongestFrameHeader));
    return ZSTD_getFrameContentSize(frame.data(), frame.size());
  }
  std::string_view plain() {
    const std::uint64_t size = plain_size();
    require(size <= kLargestChunk, "a chunk is damaged or larger than 64 MiB");
    const std::string_view frame = bytes_at(start_ + sizeof header_, header_.size);
    if (size > plain_.size()) plain_.resize(size);
    require(ZSTD_decompressDCtx(zstd_.get(), plain_.data(), size, frame.data(), frame.size()) == size,
            "a chunk fails its checksum");
    return {plain_.data(), size};
  }

 private:
  std::string_view bytes_at(std::uint64_t offset, std::size_t size) {
    if (offset < window_start_ || offset + size > window_start_ + window_.size()) {
      window_ = read_at(fd_, offset, std::max<std::size_t>(size, 16 * kKiB));
      window_start_ = offset;
      require(window_.size() >= size, "its last chunk is cut short");
    }
    return std::string_view(window_).substr(offset - window_start_, size);
  }

  int fd_;
  std::uint64_t size_;
  std::uint64_t most_bytes_;
  std::uint64_t start_ = file_header().size();
  ChunkHeader header_{};
  std::string window_;
  std::uint64_t window_start_ = 0;
  std::unique_ptr<ZSTD_DCtx, std::size_t (*)(ZSTD_DCtx*)> zstd_{ZSTD_createDCtx(), ZSTD_freeDCtx};
  std::string plain_;
};

}  // namespace skewless::recording
