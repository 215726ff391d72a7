#include "core/base/files.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <array>

namespace skewless {

std::string path_of_fd(int fd) { return fmt::format("/proc/self/fd/{}", fd); }

Fd open_regular(const std::string& path, int root) {
  // O_PATH touches no driver and waits for no writer, so the kind of file is known before it is opened.
  const open_how how{.flags = O_PATH | O_CLOEXEC, .resolve = root < 0 ? 0U : RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
  const Fd handle(static_cast<int>(syscall(SYS_openat2, root < 0 ? AT_FDCWD : root, path.c_str(), &how, sizeof how)));
  struct stat status {};
  if (!handle || fstat(handle.get(), &status) != 0) return {};
  if (!S_ISREG(status.st_mode)) {
    errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
    return {};
  }
  // O_NONBLOCK: the holder of a lease on the file must not make us wait.
  return Fd(open(path_of_fd(handle.get()).c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

std::uint64_t file_size(int fd) {
  struct stat status {};
  return fstat(fd, &status) == 0 ? static_cast<std::uint64_t>(status.st_size) : 0;
}

std::string read_at(int fd, std::uint64_t offset, std::size_t size) {
  std::string bytes(size, '\0');
  std::size_t filled = 0;
  while (filled < size) {
    const ssize_t got =
        TEMP_FAILURE_RETRY(pread(fd, &bytes[filled], size - filled, static_cast<off_t>(offset + filled)));
    if (got <= 0) break;
    filled += static_cast<std::size_t>(got);
  }
  bytes.resize(filled);
  return bytes;
}

std::optional<std::string> read_file(const std::string& path, std::size_t limit) {
  const Fd file = open_regular(path);
  if (!file) return std::nullopt;
  std::string bytes;
  std::array<char, 16384> block;
  while (bytes.size() <= limit) {
    const ssize_t got = TEMP_FAILURE_RETRY(read(file.get(), block.data(), block.size()));
    if (got < 0) return std::nullopt;
    if (got == 0) return bytes;
    bytes.append(block.data(), static_cast<std::size_t>(got));
  }
  errno = EFBIG;
  return std::nullopt;
}

std::optional<std::string> line_after(const std::string& text, const std::string& label) {
  const std::size_t line = ("\n" + text).find("\n" + label);
  if (line == std::string::npos) return std::nullopt;
  const std::size_t value = line + label.size();
  return text.substr(value, text.find('\n', value) - value);
}

std::optional<std::string> read_line(const std::string& path, const std::string& label) {
  const std::optional<std::string> text = read_file(path, std::size_t{16} << 20);  // /proc/cpuinfo of many CPUs
  return text ? line_after(*text, label) : std::nullopt;
}

Fd temporary_file() {
  const char* folder = std::getenv("TMPDIR");
  std::string path = std::string(folder != nullptr && *folder != '\0' ? folder : "/tmp") + "/skewless-XXXXXX";
  Fd file(mkostemp(path.data(), O_CLOEXEC));
  if (file) unlink(path.c_str());
  return file;
}

bool write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(write(fd, bytes.data(), bytes.size()));
    if (written < 0) return false;
    bytes.remove_prefix(static_cast<std::size_t>(written));
  }
  return true;
}

}  // namespace skewless
