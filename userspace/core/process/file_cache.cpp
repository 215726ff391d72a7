#include "core/process/file_cache.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/statfs.h>

#include "core/base/clock.h"
#include "core/base/files.h"
#include "core/base/strings.h"
#include "core/base/target_files.h"
#include "core/elf/elf_file.h"
#include "core/process/procfs.h"

namespace skewless::process {
namespace {

// What the kernel would report if a process mapped this file.
std::optional<Backing> backing_when_mapped(int fd) {
  void* const page = mmap(nullptr, 1, PROT_READ, MAP_PRIVATE, fd, 0);
  if (page == MAP_FAILED) return std::nullopt;
  const std::vector<Mapping> ours = read_file_mappings(getpid());
  munmap(page, 1);
  for (const Mapping& mapping : ours)
    if (mapping.contains(reinterpret_cast<Address>(page))) return *mapping.backing;
  return std::nullopt;
}

bool is_same_inode(int fd, const Backing& backing, const struct stat& status) {
  const auto is_reported = [&](std::uint64_t device, std::uint64_t inode) {
    return inode == backing.inode && (device == backing.device || backing.device == 0);
  };
  if (is_reported(status.st_dev, status.st_ino)) return true;
  // These two show stat() another device than they show in mappings.
  struct statfs system {};
  if (fstatfs(fd, &system) != 0) return false;
  if (system.f_type != OVERLAYFS_SUPER_MAGIC)
    return system.f_type == BTRFS_SUPER_MAGIC && status.st_ino == backing.inode;
  // On Linux 6.1 a mapping shows the layer's inode, to which xino adds the layer's number in the top bits.
  constexpr int kLayerBits = 16;
  if ((status.st_ino ^ backing.inode) << kLayerBits == 0) return true;
  // After a copy-up, one of the two may show the lower file and the other the upper.
  const std::optional<Backing> ours = backing_when_mapped(fd);
  return ours && is_reported(ours->device, ours->inode);
}

bool is_unchanged(const MappedFile& file, const struct stat& status) {
  return status.st_dev == file.device && status.st_ino == file.inode &&
         to_nanos(status.st_mtim) == file.modified_unix && static_cast<std::uint64_t>(status.st_size) == file.size;
}

// The kernel gives out the lowest that is free. The last ones are left for reading /proc and building tables.
bool is_among_last_descriptors(const Fd& file) {
  constexpr long kSpareDescriptors = 24;
  return file.get() + kSpareDescriptors >= sysconf(_SC_OPEN_MAX);
}

bool written_since_mapped(const struct stat& status, const Mapping& mapping) {
  const Nanos age = read_clock(CLOCK_REALTIME) - to_nanos(status.st_mtim);
  return mapping.since != 0 && age >= 0 && now() - age > mapping.since + kMillisecond;
}

// Shared and named memory has an inode too, and JIT compilers put code there.
bool is_plain_memory(std::string_view path) {
  return starts_with_any(path, {"/memfd:", "/dev/zero", "/SYSV", "/anon_hugepage"}) || !path.starts_with('/');
}

}  // namespace

// File systems hand a freed inode number straight to the next file, so a rebuilt program often has its old one.
bool is_mapped_file(int fd, const Backing& backing, struct stat& status) {
  if (fd < 0 || fstat(fd, &status) != 0 || !is_same_inode(fd, backing, status)) return false;
  long generation = 0;
  return backing.generation == 0 || ioctl(fd, FS_IOC_GETVERSION, &generation) != 0 ||
         static_cast<std::uint32_t>(generation) == backing.generation;
}

Fd open_mapped_file(const Process& process, const Mapping& mapping) {
  struct stat status {};
  const auto attempt = [&](const std::string& path, int root) {
    Fd file = open_regular(path, root);
    return is_mapped_file(file.get(), *mapping.backing, status) ? std::move(file) : Fd();
  };
  // The first survives deletion and mount namespaces. The others are for a process that is gone: events give the path
  // from its root, and /proc/PID/maps from ours.
  const auto [start, end] =
      mapping.backing->still_mapped.second != 0 ? mapping.backing->still_mapped : std::pair(mapping.start, mapping.end);
  Fd file = attempt(fmt::format("/proc/{}/map_files/{:x}-{:x}", process.running_tid(), start, end), -1);
  if (!file) file = attempt(fmt::format("/proc/{}/exe", process.running_tid()), -1);
  if (!file && process.origin.root) file = attempt(mapping.backing->path, process.origin.root_fd());
  if (!file) file = attempt(mapping.backing->path, -1);
  // A user may be allowed to run a program and not to read it.
  return file ? open_as_target(path_of_fd(file.get()), -1, process.origin.user) : Fd();
}

Fd reopen(const MappedFile& file) {
  Fd fd = file.inode != 0 ? open_regular(file.path, file.origin.root_fd()) : Fd();
  struct stat status {};
  return fd && fstat(fd.get(), &status) == 0 && is_unchanged(file, status) ? std::move(fd) : Fd();
}

std::shared_ptr<MappedFile> FileCache::open_file(const Process& process, const Mapping& mapping) {
  const Backing& backing = *mapping.backing;
  std::weak_ptr<MappedFile>& cached = files_[{backing.device, backing.inode}];
  std::shared_ptr<MappedFile> known = cached.lock();
  struct stat status {};
  if (known) {
    const Fd reopened = known->fd ? Fd() : reopen(*known);
    if (is_mapped_file(known->fd ? known->fd.get() : reopened.get(), backing, status) && is_unchanged(*known, status))
      return known;
  }

  auto file = std::make_shared<MappedFile>(MappedFile{.path = std::string(without_suffix(backing.path, kDeletedMark)),
                                                      .fd = open_mapped_file(process, mapping),
                                                      .origin = process.origin});
  const std::optional<elf::ElfFile> elf = file->fd ? elf::ElfFile::open(file->fd.get()) : std::nullopt;
  if (!elf && (file->fd || is_plain_memory(backing.path))) return nullptr;
  if (elf && fstat(file->fd.get(), &status) == 0 && !written_since_mapped(status, mapping)) {
    file->build_id = elf->build_id();
    file->size = static_cast<std::uint64_t>(status.st_size);
    file->modified_unix = to_nanos(status.st_mtim);
    file->device = status.st_dev;
    file->inode = status.st_ino;
    if (is_among_last_descriptors(file->fd)) file->fd = Fd();
  } else {
    if (known && known->inode == 0 && known->path == file->path) return known;
    file->fd = Fd();
  }
  file->id = new_id();
  cached = file;
  return file;
}

std::shared_ptr<MappedFile> FileCache::vdso(const Mapping& mapping) {
  const bool narrow = mapping.end <= UINT32_MAX;
  std::shared_ptr<MappedFile>& file = vdso_[narrow ? 1 : 0];
  if (file) return file;
  file = std::make_shared<MappedFile>(MappedFile{.id = new_id(), .path = "[vdso]", .is_vdso = true});
  // Every 64-bit process on a kernel has the same one, and its section headers come last.
  if (const auto* ours = reinterpret_cast<const Elf64_Ehdr*>(getauxval(AT_SYSINFO_EHDR)); ours != nullptr && !narrow) {
    file->size = ours->e_shoff + std::uint64_t{ours->e_shnum} * ours->e_shentsize;
    file->vdso_image.assign(reinterpret_cast<const char*>(ours), file->size);
    if (const auto elf = elf::ElfFile::from_memory(file->vdso_image)) file->build_id = elf->build_id();
  }
  return file;
}

void FileCache::open(const Process& process, const Mapping& mapping) {
  Backing& backing = *mapping.backing;
  if (std::exchange(backing.looked_for, true)) return;
  if (backing.inode != 0)
    backing.file = open_file(process, mapping);
  else if (backing.path == "[vdso]")
    backing.file = vdso(mapping);
}

void FileCache::forget_unused() {
  std::erase_if(files_, [](const auto& entry) { return entry.second.expired(); });
}

}  // namespace skewless::process
