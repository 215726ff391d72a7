#include "apps/overhead/workspace.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>

#include "apps/overhead/timer.h"
#include "core/base/files.h"
#include "core/base/user.h"

namespace skewless::overhead {

Workspace::Workspace() : path_(std::filesystem::absolute(std::filesystem::temp_directory_path()) / "skewless-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr)
    fail("cannot create {}: {}. Set TMPDIR to a folder that you may write to.", path_, reason(errno));
  for (const char* name : {kTimingFile, kStdoutFile, kStderrFile, kPrefixOutputFile}) {
    const int flags = O_RDWR | O_APPEND | O_CREAT | O_EXCL | O_CLOEXEC;
    files_[name] = Fd(check(open((path_ + "/" + name).c_str(), flags, 0600), "create a temporary file"));
    check(fchmod(fd(name), 0622), "share a temporary file");
  }
  check(mkdir(users_folder().c_str(), 0700), "create a temporary folder");
  if (const auto& user = invoking_user())
    check(lchown(users_folder().c_str(), user->uid, user->gid), "give the user a temporary folder");
  check(chmod(path_.c_str(), 0711), "share a temporary folder");
}

Workspace::~Workspace() {
  try {
    empty_users_folder();
  } catch (const std::exception&) {
    // The folder stays behind, which is no reason to lose the results.
  }
  rmdir(users_folder().c_str());
  for (const auto& [name, file] : files_) unlink((path_ + "/" + name).c_str());
  rmdir(path_.c_str());
}

std::string Workspace::tail(const std::string& file, std::size_t bytes) const {
  const std::uint64_t size = file_size(fd(file));
  const std::uint64_t wanted = std::min<std::uint64_t>(size, bytes);
  return read_at(fd(file), size - wanted, wanted);
}

void Workspace::clear() {
  for (const auto& [name, file] : files_) check(ftruncate(file.get(), 0), "empty a temporary file");
  empty_users_folder();
}

void Workspace::empty_users_folder() const {
  const ActAs as_user(invoking_user());
  for (const auto& entry : std::filesystem::directory_iterator(users_folder())) unlink(entry.path().c_str());
}

}  // namespace skewless::overhead
