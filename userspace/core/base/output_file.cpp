#include "core/base/output_file.h"

#include <fcntl.h>
#include <sys/random.h>
#include <sys/stat.h>

#include <filesystem>

#include "core/base/files.h"
#include "core/base/user.h"

namespace skewless {
namespace {

std::string last_component(const std::string& path) { return std::filesystem::path(path).filename(); }

}  // namespace

void fail_to_write(const std::string& what) {
  const int cause = errno;
  if (cause != ENOSPC && cause != EDQUOT)
    fail_to("write " + what, cause, "Choose a place that you may write to with -o.");
  throw DiskFull(
      fmt::format("cannot write {}: {}. Free some space, or choose another place with -o.", what, reason(cause)));
}

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  const ActAs as_user(invoking_user());
  const std::filesystem::path parent = std::filesystem::path(path_).parent_path();
  directory_ = Fd(open(parent.empty() ? "." : parent.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!directory_) fail_to_write(path_);

  struct stat existing {};
  if (fstatat(directory_.get(), last_component(path_).c_str(), &existing, AT_SYMLINK_NOFOLLOW) == 0) {
    if (!S_ISREG(existing.st_mode) && !S_ISLNK(existing.st_mode))
      fail("cannot write {}: it exists and is not a regular file. Choose another name with -o.", path_);
  } else if (errno != ENOENT) {
    fail_to_write(path_);
  }

  std::uint64_t unguessable = 0;
  check(getrandom(&unguessable, sizeof unguessable, GRND_INSECURE), "get random bytes");
  name_ = fmt::format(".skewless-{:016x}", unguessable);
  file_ = Fd(openat(directory_.get(), name_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (!file_) fail_to_write(path_);
}

OutputFile OutputFile::in_memory(std::string path) {
  OutputFile file;
  file.file_ = Fd(check(memfd_create("skewless", MFD_CLOEXEC), "create a file in memory"));
  file.path_ = std::move(path);
  file.published_ = true;
  return file;
}

OutputFile& OutputFile::operator=(OutputFile other) noexcept {
  std::swap(path_, other.path_);
  std::swap(directory_, other.directory_);
  std::swap(file_, other.file_);
  std::swap(name_, other.name_);
  std::swap(published_, other.published_);
  return *this;
}

OutputFile::~OutputFile() {
  // Nobody can aim this at another file: the name is a single component in the directory that we hold.
  if (file_ && !published_) unlinkat(directory_.get(), name_.c_str(), 0);
}

bool OutputFile::is_in_place() const {
  const ActAs as_user(invoking_user());
  struct stat ours {
  }, named{};
  return !is_in_memory() && fstat(file_.get(), &ours) == 0 &&
         lstat(std::filesystem::path(path_).replace_filename(name_).c_str(), &named) == 0 &&
         ours.st_dev == named.st_dev && ours.st_ino == named.st_ino;
}

void OutputFile::write_copy_of(int fd) {
  for (std::uint64_t offset = 0, size = file_size(fd); offset < size; offset += kMiB) write(read_at(fd, offset, kMiB));
}

void OutputFile::write(std::string_view bytes) {
  if (!write_all(file_.get(), bytes)) fail_to_write(path_);
}

void OutputFile::publish(Existing existing) {
  const ActAs as_user(invoking_user());
  const int directory = directory_.get();
  const std::string name = last_component(path_);
  if (is_in_memory() || name == name_) return;
  if (existing == Existing::keep_as_old && renameat(directory, name.c_str(), directory, (name + ".old").c_str()) != 0 &&
      errno != ENOENT)
    fail("cannot keep the existing {0} as {0}.old: {1}. Move it away, or choose another name.", path_, reason(errno));
  if (renameat(directory, name_.c_str(), directory, name.c_str()) != 0) fail_to_write(path_);
  name_ = name;
  published_ = true;
}

void OutputFile::rename(const std::string& path) {
  path_ = std::filesystem::path(path_).replace_filename(last_component(path));
  publish();
}

void OutputFile::remove() {
  const ActAs as_user(invoking_user());
  if (is_in_place()) unlinkat(directory_.get(), name_.c_str(), 0);
  published_ = true;  // which leaves the destructor nothing to do
}

}  // namespace skewless
