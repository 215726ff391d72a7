#include "read/import/mapped_files.h"

#include <sys/stat.h>

#include <cstdlib>

#include "core/base/clock.h"
#include "core/base/files.h"
#include "core/base/strings.h"
#include "core/base/text.h"
#include "read/symbols/debug_files.h"

namespace skewless::importing {
namespace {

constexpr std::size_t kMostPathBytes = 64 * kMiB;
constexpr std::size_t kBytesOfBacking = 256;
constexpr std::size_t kLargestVdso = kMiB;
constexpr std::string_view kVdsoPath = "[vdso]";

// JIT compilers put code in all of these.
bool is_memory(std::string_view path) {
  return !path.starts_with('/') || starts_with_any(path, {"//anon", "/memfd:", "/dev/zero", "/SYSV", "/anon_hugepage"});
}

// Where `perf record` keeps a copy of each file that it has a build id for.
Fd open_in_perf_cache(const std::string& build_id, const char* kind) {
  const char* own_home = std::getenv("HOME");
  const std::string home = invoking_user() ? invoking_user()->home : own_home != nullptr ? own_home : "";
  if (home.empty() || build_id.empty()) return {};
  return open_regular(fmt::format("{}/.debug/.build-id/{}/{}", home, to_hex(build_id).insert(2, "/"), kind));
}

bool is_same_inode(int fd, const std::string& path) {
  struct stat one {};
  struct stat other {};
  return fstat(fd, &one) == 0 && stat(path.c_str(), &other) == 0 && one.st_dev == other.st_dev &&
         one.st_ino == other.st_ino;
}

std::string first_of(const std::vector<std::string>& paths) {
  return printable(paths.front()) +
         (paths.size() == 1 ? " is" : fmt::format(" and {} more files are", paths.size() - 1));
}

}  // namespace

std::shared_ptr<process::Backing> MappedFiles::backing_of(const process::PerfMapping& mapping) {
  const bool is_file = !is_memory(mapping.path) || mapping.path == kVdsoPath;
  // A 32-bit process has another vDSO under the same name.
  const bool is_narrow_vdso = mapping.path == kVdsoPath && mapping.end <= UINT32_MAX;
  const std::string path(is_narrow_vdso ? "[vdso32]" : is_file ? mapping.path : "");
  auto& backing =
      backings_[{path, std::string(mapping.build_id), is_file ? mapping.inode : 0, is_file ? mapping.generation : 0}];
  if (backing) return backing;
  if ((path_bytes_ += 3 * path.size() + 2 * kBytesOfBacking) > kMostPathBytes)
    fail("cannot convert the perf.data: it maps too many files. Record fewer processes, or for less time.");
  backing = std::make_shared<process::Backing>(process::Backing{.path = path, .looked_for = !is_file});
  if (!is_file) return backing;
  // An inode of 0 would mean that it is no file.
  constexpr std::uint64_t kUnknownInode = UINT64_MAX;
  backing->inode = mapping.inode != 0 || !path.starts_with('/') ? mapping.inode : kUnknownInode;
  backing->generation = mapping.generation;
  const auto listed = header_.build_ids.find(path);
  backing->file = std::make_shared<process::MappedFile>(process::MappedFile{
      .id = own_files_.new_id(),
      .path = path,
      .is_vdso = mapping.path == kVdsoPath,
      .build_id = mapping.build_id.empty() && listed != header_.build_ids.end() ? listed->second
                                                                                : std::string(mapping.build_id)});
  return backing;
}

// Without a build id, it must be the inode that was mapped, and not have been written since.
Fd MappedFiles::open_by_inode(const process::Backing& backing) const {
  Fd file = open_regular(backing.path);
  struct stat status {};
  const bool is_same = process::is_mapped_file(file.get(), backing, status);
  return is_same && to_nanos(status.st_mtim) <= header_.modified_unix ? std::move(file) : Fd();
}

void MappedFiles::find_file(const process::Backing& backing, process::MappedFile& file) {
  Fd found;
  symbols::SymbolizeJob job{.module = {.path = file.path, .build_id = file.build_id}};
  if (file.build_id.empty()) {
    found = open_by_inode(backing);
    if (auto given = found ? std::nullopt : symbols::find_program(job, options_, &symbols::FileSearch::namesake)) {
      found = std::move(given->fd);
      unchecked_.push_back(given->path);
    }
  } else {
    auto program = symbols::find_program(job, options_);
    const Fd cached = program ? Fd() : open_in_perf_cache(file.build_id, "elf");
    job.held.file = cached.get();
    if (cached) program = symbols::find_program(job, options_);
    if (program) found = std::move(program->fd);
  }
  struct stat status {};
  const auto elf = found ? elf::ElfFile::open(found.get()) : std::nullopt;
  if (!elf || fstat(found.get(), &status) != 0) return;
  file.build_id = elf->build_id();
  file.size = static_cast<std::uint64_t>(status.st_size);
  file.modified_unix = to_nanos(status.st_mtim);
  file.device = status.st_dev;
  file.inode = status.st_ino;
  if (!is_same_inode(found.get(), file.path)) file.fd = std::move(found);
}

void MappedFiles::find_vdso(const process::Mapping& mapping, process::MappedFile& file) {
  process::Mapping ours = mapping;
  ours.backing = std::make_shared<process::Backing>(process::Backing{.path = std::string(kVdsoPath)});
  own_files_.open({}, ours);
  const process::MappedFile& running = *ours.backing->file;
  if (file.build_id.empty() ? kernel_.is_running() : file.build_id == running.build_id) {
    file.build_id = running.build_id;
    file.vdso_image = running.vdso_image;
  } else {
    file.vdso_image = read_at(open_in_perf_cache(file.build_id, "vdso").get(), 0, kLargestVdso);
  }
  file.size = file.vdso_image.size();
}

void MappedFiles::open(const process::Mapping& mapping) {
  process::Backing& backing = *mapping.backing;
  if (std::exchange(backing.looked_for, true)) return;
  if (backing.file->is_vdso)
    find_vdso(mapping, *backing.file);
  else
    find_file(backing, *backing.file);
  if (backing.file->size == 0) missing_.push_back(backing.path);
}

std::string MappedFiles::missing_files() const {
  if (missing_.empty()) return {};
  return first_of(missing_) +
         " gone or changed since perf ran, so frames there have no names and stacks may end there. Pass --symbols DIR "
         "with the files that ran.";
}

std::string MappedFiles::unchecked_files() const {
  if (unchecked_.empty()) return {};
  return first_of(unchecked_) +
         " taken on trust, since perf noted no build id. Another build would give wrong names. Record with "
         "--buildid-mmap to have it checked.";
}

FilesFoundElsewhere MappedFiles::take_files_found_elsewhere() {
  FilesFoundElsewhere files;
  for (const auto& [key, backing] : backings_)
    if (backing->file && backing->file->fd) files.emplace(backing->file->id, std::move(backing->file->fd));
  return files;
}

}  // namespace skewless::importing
