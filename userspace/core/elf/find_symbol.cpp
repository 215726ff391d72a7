#include "core/elf/find_symbol.h"

#include <array>

#include "core/elf/bytes.h"
#include "core/elf/symbol_table.h"

namespace skewless::elf {
namespace {

template <typename T>
T value_at(const ElfFile& file, ElfAddress address) {
  return load<T>(bytes_at(file, address, sizeof(T)), 0);
}

std::optional<GElf_Sym> scan_for(const SymbolTable& table, std::string_view name) {
  GElf_Sym symbol;
  for (int i = 1; gelf_getsym(table.symbols, i, &symbol) != nullptr; ++i)
    if (symbol.st_shndx != SHN_UNDEF && string_at(table.strings, symbol.st_name) == name) return symbol;
  return std::nullopt;
}

}  // namespace

std::string_view bytes_at(const ElfFile& file, ElfAddress address, std::uint64_t size) {
  const std::optional<FileOffset> offset = file.to_offset(address);
  return offset ? file.bytes(*offset, size) : std::string_view();
}

std::optional<GElf_Sym> find_exported(const ElfFile& file, std::string_view name) {
  const ElfAddress table = file.dynamic_value(DT_GNU_HASH);
  if (table == 0 || file.header().e_ident[EI_CLASS] != ELFCLASS64) return scan_for(SymbolTable::dynamic(file), name);
  const auto [bucket_count, first_hashed, filter_words] = value_at<std::array<std::uint32_t, 3>>(file, table);
  if (bucket_count == 0) return std::nullopt;
  const ElfAddress buckets = table + 16 + std::uint64_t{8} * filter_words;
  const ElfAddress chains = buckets + std::uint64_t{4} * bucket_count;
  const auto hash = static_cast<std::uint32_t>(elf_gnu_hash(std::string(name).c_str()));

  // A chain ends at an odd value. Real ones have a handful of links.
  constexpr std::uint64_t kLongestChain = 1000;
  const std::uint64_t first = value_at<std::uint32_t>(file, buckets + std::uint64_t{4} * (hash % bucket_count));
  for (std::uint64_t index = first; first != 0 && first >= first_hashed && index < first + kLongestChain; ++index) {
    const auto link = value_at<std::uint32_t>(file, chains + 4 * (index - first_hashed));
    if ((link | 1) == (hash | 1)) {
      const auto symbol = value_at<GElf_Sym>(file, file.dynamic_value(DT_SYMTAB) + index * sizeof(GElf_Sym));
      const std::string_view text = bytes_at(file, file.dynamic_value(DT_STRTAB) + symbol.st_name, name.size() + 1);
      if (symbol.st_shndx != SHN_UNDEF && text.starts_with(name) && text.back() == '\0') return symbol;
    }
    if ((link & 1) != 0) break;
  }
  return std::nullopt;
}

std::optional<GElf_Sym> find_symbol(const ElfFile& file, std::string_view name) {
  const std::optional<GElf_Sym> exported = find_exported(file, name);
  return exported ? exported : scan_for(SymbolTable::full(file), name);
}

}  // namespace skewless::elf
