// Finding the very files that perf saw mapped.
#pragma once

#include <map>
#include <tuple>

#include "core/process/file_cache.h"
#include "read/import/kernel_symbols.h"
#include "read/import/perf_data.h"

namespace skewless::importing {

class MappedFiles {
 public:
  MappedFiles(const PerfHeader& header, KernelSymbols& kernel, const symbols::SymbolizeOptions& options,
              process::FileCache& own_files)
      : header_(header), kernel_(kernel), options_(options), own_files_(own_files) {}

  // One that is shared by all mappings of a file. No file is opened yet.
  std::shared_ptr<process::Backing> backing_of(const process::PerfMapping& mapping);
  // Looks for its file the first time. One that is not found has only its path and build id.
  void open(const process::Mapping& mapping);

  // A sentence about the files that were looked for in vain, or nothing.
  std::string missing_files() const;
  // Likewise about those from --symbols for which perf noted no build id.
  std::string unchecked_files() const;
  FilesFoundElsewhere take_files_found_elsewhere();

 private:
  Fd open_by_inode(const process::Backing& backing) const;
  void find_file(const process::Backing& backing, process::MappedFile& file);
  void find_vdso(const process::Mapping& mapping, process::MappedFile& file);

  const PerfHeader& header_;
  KernelSymbols& kernel_;
  const symbols::SymbolizeOptions& options_;
  process::FileCache& own_files_;  // for module ids, and this machine's vDSO
  // By path, build id, inode and its generation.
  std::map<std::tuple<std::string, std::string, std::uint64_t, std::uint64_t>, std::shared_ptr<process::Backing>>
      backings_;
  std::size_t path_bytes_ = 0;
  std::vector<std::string> missing_, unchecked_;
};

}  // namespace skewless::importing
