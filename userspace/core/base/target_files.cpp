#include "core/base/target_files.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <filesystem>

#include "core/base/files.h"

namespace skewless {
namespace {

// `right` is S_IROTH or S_IXOTH.
bool mode_allows(int fd, const User& user, mode_t right) {
  struct stat status {};
  if (fstat(fd, &status) != 0) return false;
  const bool in_group = status.st_gid == user.gid || std::ranges::count(user.groups, status.st_gid) != 0;
  return (status.st_mode & right << (status.st_uid == user.uid ? 6 : in_group ? 3 : 0)) != 0;
}

// Judges by the modes of the file and of the directories that really lead to it, whatever links were followed.
bool modes_let_read(int file, int root, const User& user) {
  if (user.uid == 0) return true;
  std::error_code error;
  std::filesystem::path path = std::filesystem::read_symlink(path_of_fd(file), error);
  if (root >= 0 && !error) path = "/" / path.lexically_relative(std::filesystem::read_symlink(path_of_fd(root), error));
  if (error || !mode_allows(file, user, S_IROTH)) return false;
  while (path.has_relative_path()) {
    path = path.parent_path();
    const open_how how{.flags = O_PATH | O_DIRECTORY | O_CLOEXEC,
                       .resolve = RESOLVE_NO_SYMLINKS | (root < 0 ? 0U : RESOLVE_IN_ROOT)};
    const Fd directory(
        static_cast<int>(syscall(SYS_openat2, root < 0 ? AT_FDCWD : root, path.c_str(), &how, sizeof how)));
    if (!mode_allows(directory.get(), user, S_IXOTH)) return false;
  }
  return true;
}

}  // namespace

Fd open_as_target(const std::string& path, int root, const std::optional<User>& user) {
  try {
    const ActAs as_target(user);
    return open_regular(path, root);
  } catch (const Error&) {
    // Without privilege the kernel checks our rights alone, and we may be able to read more than the target.
    Fd file = open_regular(path, root);
    return file && user && modes_let_read(file.get(), root, *user) ? std::move(file) : Fd();
  }
}

}  // namespace skewless
