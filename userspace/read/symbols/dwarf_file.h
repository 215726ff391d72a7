// A file's DWARF, opened so that libdw reads no more than names and lines need, and opens no file by itself.
#pragma once

#include <elfutils/libdw.h>

#include <memory>
#include <vector>

#include "core/base/fd.h"
#include "core/elf/elf_file.h"

namespace skewless::symbols {

class DwarfFile {
 public:
  // It alters libelf's view of `file`, which must outlive it. Without `shared`, what dwz moved out has no name.
  DwarfFile(const elf::ElfFile& file, const DwarfFile* shared);

  Dwarf* handle() const { return dwarf_.get(); }  // null if there is no DWARF
  std::string_view section(std::string_view name) const;
  // Frees what libdw has cached and the pages that it has touched. Every Dwarf_Die becomes invalid.
  void forget();
  // Each read maps the pages around it, so a walk over the units tells of each one, to have them given back.
  void passed(Dwarf_Die& unit);

 private:
  void decompress(Elf_Scn* section, GElf_Shdr& header);

  const elf::ElfFile& file_;
  const DwarfFile* shared_;
  Dwarf_Off released_at_ = 0;
  std::vector<MappedMemory> decompressed_;
  std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf_{nullptr, dwarf_end};
};

}  // namespace skewless::symbols
