// Finding a symbol by its name.
#pragma once

#include "core/elf/elf_file.h"

namespace skewless::elf {

// One that the file defines. This goes through its hash table, and reads only a few words of it.
std::optional<GElf_Sym> find_exported(const ElfFile& file, std::string_view name);
// Likewise, and failing that from all of .symtab.
std::optional<GElf_Sym> find_symbol(const ElfFile& file, std::string_view name);

// What is loaded at `address`; empty unless all of it is in the file.
std::string_view bytes_at(const ElfFile& file, ElfAddress address, std::uint64_t size);

}  // namespace skewless::elf
