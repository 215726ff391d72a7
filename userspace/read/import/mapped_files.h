// Finding the very files that perf saw mapped, and their unwind rules.
#pragma once

#include <map>
#include <tuple>

#include "core/process/file_cache.h"
#include "core/unwind/table.h"
#include "read/import/kernel_symbols.h"
#include "read/import/perf_data.h"

namespace skewless::importing {

class MappedFiles {
 public:
  MappedFiles(const PerfHeader& header, KernelSymbols& kernel, const symbols::SymbolizeOptions& options);

  // One that is shared by all mappings of a file. No file is opened yet.
  std::shared_ptr<process::Backing> backing_of(const PerfMapping& mapping);
  // Looks for it the first time. Null for memory that is no file; one that was not found has only its path and build
  // id.
  const process::MappedFile* file_of(const process::Mapping& mapping);
  skl_rule rule_at(const process::Mapping& mapping, Address pc);
  bool is_missing(const process::Mapping& mapping);

  // Module ids are shared with things that are no files.
  recording::ModuleId new_id() { return own_files_.new_id(); }
  // A sentence about the files that were looked for in vain, or nothing.
  std::string missing_files() const;
  FilesFoundElsewhere take_files_found_elsewhere();

 private:
  Fd open_by_inode(const process::Backing& backing) const;
  void find_file(const process::Backing& backing, process::MappedFile& file);
  void find_vdso(const process::Mapping& mapping, process::MappedFile& file);
  const unwind::Table& table_of(const process::MappedFile& file);

  const PerfHeader& header_;
  KernelSymbols& kernel_;
  const symbols::SymbolizeOptions& options_;
  process::FileCache own_files_;
  // By path, build id, inode and its generation.
  std::map<std::tuple<std::string, std::string, std::uint64_t, std::uint64_t>, std::shared_ptr<process::Backing>>
      backings_;
  std::size_t path_bytes_ = 0;
  std::vector<std::string> missing_;
  std::vector<skl_rule> rule_storage_;
  unwind::RuleSet rules_;
  std::unordered_map<recording::ModuleId, unwind::Table> tables_;
};

}  // namespace skewless::importing
