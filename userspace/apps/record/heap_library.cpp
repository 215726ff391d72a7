#include "apps/record/heap_library.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <vector>

#include "core/base/files.h"

extern "C" const char skewless_heap_library_start[], skewless_heap_library_end[];

namespace skewless::session {
namespace {

std::string_view heap_library_image() { return {skewless_heap_library_start, skewless_heap_library_end}; }

// Whoever can write there can run code in the command.
Fd open_library_folder(const std::string& path) {
  const bool is_new = mkdir(path.c_str(), 0755) == 0;
  Fd folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  struct stat status {};
  struct statvfs mount {};
  if (!folder || fstat(folder.get(), &status) != 0 || status.st_uid != geteuid() || (status.st_mode & 022) != 0 ||
      fstatvfs(folder.get(), &mount) != 0 || (mount.f_flag & ST_NOEXEC) != 0)
    return {};
  if (is_new) fchmod(folder.get(), 0755);  // whatever the umask
  return folder;
}

// A sound copy is never replaced: another capture may have its probes on it.
bool place_library(int folder, const std::string& name) {
  const std::string_view image = heap_library_image();
  const auto is_there = [&] {
    const Fd file = open_regular(name, folder);
    return file && read_at(file.get(), 0, image.size() + 1) == image;
  };
  if (is_there()) return true;
  const std::string draft = fmt::format("{}.{}", name, getpid());
  unlinkat(folder, draft.c_str(), 0);
  const Fd file(openat(folder, draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644));
  const bool placed = file && write_all(file.get(), image) && fchmod(file.get(), 0644) == 0 &&
                      (linkat(folder, draft.c_str(), folder, name.c_str(), 0) == 0 || is_there() ||
                       renameat(folder, draft.c_str(), folder, name.c_str()) == 0);
  unlinkat(folder, draft.c_str(), 0);
  return placed;
}

}  // namespace

std::string install_heap_library(const std::optional<User>& user) {
  const std::string name = fmt::format("libskewless-heap-{:08x}.so",
                                       static_cast<std::uint32_t>(std::hash<std::string_view>{}(heap_library_image())));
  std::vector<std::string> folders{"/var/cache/skewless"};
  for (const char* shared : {"/var/tmp", "/tmp", "/dev/shm"})
    folders.push_back(fmt::format("{}/skewless-heap-{}", shared, geteuid()));
  for (const std::string& path : folders) {
    const Fd folder = open_library_folder(path);
    if (!folder || !place_library(folder.get(), name)) continue;
    std::string library = fmt::format("{}/{}", path, name);
    if (const ActAs as_user(user); open_regular(library)) return library;
  }
  fail(
      "cannot put the library of --heap where the command can load it. One of /var/cache, /var/tmp, /tmp and /dev/shm "
      "must be writable, and not mounted noexec.");
}

void preload_heap_library(const std::string& library, std::uint64_t interval, Environment& environment) {
  // First, so that an allocator that the user preloads is sampled too.
  std::string& preloaded = environment["LD_PRELOAD"];
  preloaded = preloaded.empty() ? library : library + ":" + preloaded;
  // AddressSanitizer would end the program for not being first, though every call is passed on to it.
  std::string& sanitizer = environment["ASAN_OPTIONS"];
  sanitizer += sanitizer.empty() ? "verify_asan_link_order=0" : ":verify_asan_link_order=0";
  environment["SKEWLESS_HEAP_INTERVAL"] = std::to_string(interval);
}

}  // namespace skewless::session
