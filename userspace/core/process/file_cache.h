// Opening the very files that a process runs.
#pragma once

#include <sys/stat.h>

#include <map>
#include <memory>
#include <string>

#include "core/process/process_table.h"

namespace skewless::process {

// An ELF file, held open so that neither deleting it nor replacing it loses its names.
struct MappedFile {
  std::uint32_t id = 0;
  std::string path;
  Fd fd;  // empty for the vDSO, for a file that could not be had, and once descriptors are scarce
  bool is_vdso = false;
  std::string vdso_image;  // empty in a 32-bit process, whose vDSO is not the one that we have
  std::string build_id;
  std::uint64_t size = 0;
  Nanos modified_unix = 0;
  std::uint64_t device = 0;
  std::uint64_t inode = 0;  // 0 for a file that could not be had
  Origin origin;            // of the first process that was seen to map it
};

// Whether an open file is the one that the kernel reported, on any device if that is 0. It fills in `status`.
bool is_mapped_file(int fd, const Backing& backing, struct stat& status);

// The file behind a mapping, checked to be that file and to be readable by the process's user.
Fd open_mapped_file(const Process& process, const Mapping& mapping);

// A file that is not held open, if its path still leads to it.
Fd reopen(const MappedFile& file);

// Shares one MappedFile among all mappings of a file, for as long as anything refers to it.
class FileCache {
 public:
  // Fills in `mapping.backing->file`, once.
  void open(const Process& process, const Mapping& mapping);
  // Module ids are shared with things that are no files.
  std::uint32_t new_id() { return ++last_id_; }
  void forget_unused();

 private:
  std::shared_ptr<MappedFile> open_file(const Process& process, const Mapping& mapping);
  std::shared_ptr<MappedFile> vdso(const Mapping& mapping);

  std::uint32_t last_id_ = 0;
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::weak_ptr<MappedFile>> files_;  // by device and inode
  std::shared_ptr<MappedFile> vdso_[2];                                                 // 64-bit and 32-bit
};

}  // namespace skewless::process
