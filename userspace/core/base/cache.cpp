#include "core/base/cache.h"

#include <fcntl.h>
#include <libdeflate.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <vector>

#include "core/base/files.h"

namespace skewless {
namespace {

std::uint32_t checksum_of(std::string_view bytes) { return libdeflate_crc32(0, bytes.data(), bytes.size()); }

Fd open_private_directory(const std::filesystem::path& path) {
  mkdir(path.parent_path().parent_path().c_str(), 0755);
  mkdir(path.parent_path().c_str(), 0755);
  mkdir(path.c_str(), 0700);
  Fd directory(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  struct stat status {};
  const bool is_private =
      directory && fstat(directory.get(), &status) == 0 && status.st_uid == geteuid() && (status.st_mode & 077) == 0;
  return is_private ? std::move(directory) : Fd();
}

std::string usual_directory() {
  if (geteuid() == 0) return "/var/cache/skewless/tables";
  if (const char* caches = secure_getenv("XDG_CACHE_HOME"); caches != nullptr && *caches == '/')
    return fmt::format("{}/skewless/tables", caches);
  const char* home = secure_getenv("HOME");
  return home != nullptr && *home == '/' ? fmt::format("{}/.cache/skewless/tables", home) : "";
}

constexpr std::string_view kCacheSuffix = ".cached";

}  // namespace

Cache::Cache() {
  const char* chosen = std::getenv("SKEWLESS_CACHE");
  struct stat program {};
  if ((chosen != nullptr && *chosen == '\0') || stat("/proc/self/exe", &program) != 0) return;
  directory_ = open_private_directory(chosen != nullptr ? chosen : usual_directory());
  build_ = fmt::format("{:x}.{:x}.{:x}", program.st_size, program.st_mtim.tv_sec, program.st_mtim.tv_nsec);
}

std::string Cache::name_of(std::string_view key) const { return fmt::format("{}-{}{}", key, build_, kCacheSuffix); }

std::optional<std::string> Cache::find(std::string_view key) const {
  if (!directory_) return std::nullopt;
  const Fd file(openat(directory_.get(), name_of(key).c_str(), O_RDONLY | O_NOFOLLOW | O_CLOEXEC));
  std::uint32_t checksum = 0;
  const std::uint64_t size = file ? file_size(file.get()) : 0;
  if (size < sizeof checksum || size > kMostBytes) return std::nullopt;
  std::string bytes = read_at(file.get(), 0, size);
  if (bytes.size() != size) return std::nullopt;
  std::memcpy(&checksum, &bytes[size - sizeof checksum], sizeof checksum);
  bytes.resize(size - sizeof checksum);
  if (checksum != checksum_of(bytes)) return std::nullopt;
  futimens(file.get(), nullptr);
  return bytes;
}

void Cache::make_room(std::uint64_t bytes) const {
  struct Entry {
    std::filesystem::file_time_type used;
    std::uint64_t size;
    std::string name;
  };
  constexpr std::uint64_t kBlock = 4 * kKiB;
  std::vector<Entry> entries;
  std::error_code gone;
  for (std::filesystem::directory_iterator at(path_of_fd(directory_.get()), gone), end; at != end; at.increment(gone)) {
    // SKEWLESS_CACHE may name a folder that holds other things too.
    if (at->path().extension() != kCacheSuffix) continue;
    const Entry entry{at->last_write_time(gone), at->file_size(gone) + kBlock, at->path().filename()};
    if (gone) continue;
    bytes += entry.size;
    entries.push_back(entry);
  }
  std::ranges::sort(entries, {}, &Entry::used);
  for (auto entry = entries.begin(); bytes > kMostBytes && entry != entries.end(); ++entry) {
    unlinkat(directory_.get(), entry->name.c_str(), 0);
    bytes -= entry->size;
  }
}

void Cache::store(std::string_view key, std::string_view bytes) const {
  if (!directory_ || bytes.size() > kMostBytes / 4) return;
  make_room(bytes.size());
  // It gets its name once it is complete, so a capture that is killed leaves nothing behind.
  const Fd file(openat(directory_.get(), ".", O_WRONLY | O_TMPFILE | O_CLOEXEC, 0600));
  const std::uint32_t checksum = checksum_of(bytes);
  if (!file || !write_all(file.get(), bytes) ||
      !write_all(file.get(), {reinterpret_cast<const char*>(&checksum), sizeof checksum}))
    return;
  const std::string name = name_of(key);
  unlinkat(directory_.get(), name.c_str(), 0);
  static_cast<void>(
      linkat(AT_FDCWD, path_of_fd(file.get()).c_str(), directory_.get(), name.c_str(), AT_SYMLINK_FOLLOW) == 0);
}

}  // namespace skewless
