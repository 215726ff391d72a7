// Finding the symbols of a few addresses, in one pass over a table and with no index.
#pragma once

#include <span>

#include "core/elf/elf_file.h"

namespace skewless::elf {

// A view into an ElfFile. Empty if the file has no such table.
struct SymbolTable {
  Elf_Data* symbols = nullptr;
  std::string_view strings;

  static SymbolTable full(const ElfFile& file);     // .symtab
  static SymbolTable dynamic(const ElfFile& file);  // through the dynamic segment, so section headers may be missing

  std::string_view name_of(const GElf_Sym& symbol) const;  // without a version
};

struct Symbol {
  std::string_view name;  // mangled; empty if there is no symbol
  ElfAddress start = 0;
  std::uint64_t size = 0;
  int binding = STB_LOCAL;
};

class SymbolSearch {
 public:
  // `addresses` are sorted. They and every scanned file must outlive the search.
  explicit SymbolSearch(std::span<const ElfAddress> addresses);

  void scan(const SymbolTable& table);

  // The innermost symbol whose extent holds the address with this index, by its best-known alias.
  const Symbol& covering(std::size_t index) const { return covering_[index]; }
  // The last symbol that starts at or before it. Assembly code often has symbols with no size.
  const Symbol& preceding(std::size_t index) const { return preceding_[index]; }

 private:
  std::span<const ElfAddress> addresses_;
  std::vector<Symbol> covering_;
  std::vector<Symbol> preceding_;
};

}  // namespace skewless::elf
