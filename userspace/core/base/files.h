// Reading files that another user may control.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/base/fd.h"

namespace skewless {

// Opens a regular file for reading, or gives an empty Fd with errno set. A FIFO or device is never opened: it fails
// with EINVAL. With `root`, a directory, the path and every link on it resolve as if that were "/".
Fd open_regular(const std::string& path, int root = -1);

// The size of an open file, or 0.
std::uint64_t file_size(int fd);

// Up to `size` bytes at `offset`; fewer where the file ends or cannot be read.
std::string read_at(int fd, std::uint64_t offset, std::size_t size);

// A whole file, such as one in /proc. Nothing if it cannot be read or holds more than `limit` bytes (EFBIG).
std::optional<std::string> read_file(const std::string& path, std::size_t limit = std::size_t{1} << 20);

// The rest of its first line that begins with `label`, as in /proc/PID/status; without a label, its first line.
std::optional<std::string> read_line(const std::string& path, const std::string& label = "");
std::optional<std::string> line_after(const std::string& text, const std::string& label);

// An empty file in TMPDIR that has no name, or an empty Fd with errno set.
Fd temporary_file();

// Writes all of `bytes`, or returns false with errno set.
[[nodiscard]] bool write_all(int fd, std::string_view bytes);

// A path that names an open descriptor.
std::string path_of_fd(int fd);

}  // namespace skewless
