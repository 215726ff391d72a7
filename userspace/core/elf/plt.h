// The stubs through which a file calls other libraries. They have no symbols, so their code is decoded.
#pragma once

#include <unordered_map>

#include "core/elf/symbol_table.h"

namespace skewless::elf {

class PltStubs {
 public:
  // `symbols` are the file's own, and name the functions that it picks by CPU type. Both must outlive this.
  PltStubs(const ElfFile& file, std::vector<SymbolTable> symbols);

  // Whether the section headers put `address` among the stubs.
  bool in_section(ElfAddress address) const { return section_of(address) != nullptr; }
  // The mangled name of what the stub at `address` calls; empty if it is not a stub for one function.
  std::string_view callee(ElfAddress address);

 private:
  struct Slot {
    GElf_Rela relocation;
    bool only_for_stubs;
  };
  const GElf_Shdr* section_of(ElfAddress address) const;
  std::string_view code_at(ElfAddress address, std::uint64_t size) const;
  ElfAddress x86_slot(ElfAddress address) const;
  ElfAddress arm64_slot(ElfAddress address) const;
  void read_slots();

  const ElfFile& file_;
  std::vector<SymbolTable> symbols_;
  SymbolTable imports_;
  std::vector<GElf_Shdr> sections_;
  Elf_Data* jump_relocations_ = nullptr;
  std::optional<std::unordered_map<ElfAddress, Slot>> slots_;  // by their address in the GOT; read when first needed
};

}  // namespace skewless::elf
