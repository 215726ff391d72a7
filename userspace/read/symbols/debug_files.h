// Finding a module's file and the files that hold its debug information. Each is checked to be of the same build.
#pragma once

#include "core/base/fd.h"
#include "core/elf/elf_file.h"
#include "read/symbols/symbolize_file.h"

namespace skewless::symbols {

struct FoundFile {
  Fd fd;  // empty if it is borrowed or in memory
  elf::ElfFile elf;
  std::string path;
};

bool has_dwarf(const elf::ElfFile& file);

class FileSearch {
 public:
  FileSearch(const SymbolizeJob& job, const SymbolizeOptions& options, OpenFile open)
      : job_(job), options_(options), open_(std::move(open)) {}

  // The file that ran, or a copy of it.
  std::optional<FoundFile> program() const;
  // A file of its name in the folders of --symbols, whichever build that is.
  std::optional<FoundFile> namesake() const;
  // What was stripped from it. `program` may be null.
  std::optional<FoundFile> debug_file(const elf::ElfFile* program) const;
  // What dwz moved out of `debug`, to share it between files.
  std::optional<FoundFile> shared_file(const FoundFile& debug) const;
  // Offers the files that may be a unit's .dwo to `accept`, until it returns true.
  void split_file(const std::string& name, const std::string& build_directory,
                  const std::function<bool(FoundFile)>& accept) const;

 private:
  using Test = std::function<bool(const FoundFile&)>;
  std::optional<FoundFile> at(Place place, const std::string& name, const Test& wanted) const;
  std::optional<FoundFile> in_symbol_directories(const std::vector<std::string>& names, const Test& wanted) const;
  std::optional<FoundFile> installed(const std::string& build_id, const Test& wanted) const;

  const SymbolizeJob& job_;
  const SymbolizeOptions& options_;
  OpenFile open_;
};

// One of those searches, outside the sandbox.
using ProgramSearch = std::optional<FoundFile> (FileSearch::*)() const;
std::optional<FoundFile> find_program(const SymbolizeJob& job, const SymbolizeOptions& options,
                                      ProgramSearch search = &FileSearch::program);

// The symbols that some distributions leave, compressed, inside a stripped file.
std::optional<elf::ElfFile> mini_debug_info(const elf::ElfFile& program);

}  // namespace skewless::symbols
