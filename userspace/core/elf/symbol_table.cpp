#include "core/elf/symbol_table.h"

#include <algorithm>
#include <tuple>

#include "core/elf/bytes.h"

namespace skewless::elf {
namespace {

std::uint32_t word_at(const ElfFile& file, ElfAddress address) {
  return load<std::uint32_t>(view_of(file.table_at(address, 4, ELF_T_BYTE)), 0);
}

// Only the hash tables tell how long the dynamic symbol table is.
std::uint64_t count_dynamic_symbols(const ElfFile& file) {
  if (const auto section = file.section(".dynsym"); section && section->header.sh_entsize != 0)
    return section->header.sh_size / section->header.sh_entsize;
  if (const ElfAddress hash = file.dynamic_value(DT_HASH)) return word_at(file, hash + 4);
  const ElfAddress hash = file.dynamic_value(DT_GNU_HASH);
  if (hash == 0) return 0;
  const std::uint64_t bucket_bytes = std::uint64_t{4} * word_at(file, hash);
  const std::uint64_t first_hashed = word_at(file, hash + 4);
  const ElfAddress buckets = hash + 16 + gelf_fsize(file.handle(), ELF_T_ADDR, word_at(file, hash + 8), EV_CURRENT);
  const std::string_view starts = view_of(file.table_at(buckets, bucket_bytes, ELF_T_BYTE));
  std::uint64_t last = 0;
  for (std::size_t at = 0; at < starts.size(); at += 4)
    last = std::max<std::uint64_t>(last, load<std::uint32_t>(starts, at));
  if (last < first_hashed) return first_hashed;
  // The last chain ends at an odd value. Real ones have a handful of links.
  constexpr int kLongestChain = 1000;
  for (int link = 0; link < kLongestChain; ++link, ++last)
    if ((word_at(file, buckets + bucket_bytes + 4 * (last - first_hashed)) & 1) != 0) break;
  return last + 1;
}

// Lower is better: `malloc` before `__libc_malloc`, `free` before `cfree`. The vDSO's plain aliases would read as
// the C library's functions, which call them.
auto alias_rank(const Symbol& symbol) {
  const bool mangled = symbol.name.starts_with("_Z") || symbol.name.starts_with("_R");
  const std::size_t underscores = mangled ? 0 : symbol.name.find_first_not_of('_');
  return std::tuple(!symbol.name.starts_with("__vdso_"), underscores, symbol.binding == STB_LOCAL, symbol.name.size(),
                    symbol.name);
}

void keep_better(Symbol& best, const Symbol& other) {
  if (other.name.empty()) return;
  if (best.name.empty() || other.start > best.start ||
      (other.start == best.start && alias_rank(other) < alias_rank(best)))
    best = other;
}

}  // namespace

SymbolTable SymbolTable::full(const ElfFile& file) {
  const auto table = file.section(".symtab");
  if (!table || file.contents(*table).empty()) return {};
  ElfFile::Section strings{.handle = elf_getscn(file.handle(), table->header.sh_link)};
  if (gelf_getshdr(strings.handle, &strings.header) == nullptr) return {};
  return {elf_getdata(table->handle, nullptr), file.contents(strings)};
}

SymbolTable SymbolTable::dynamic(const ElfFile& file) {
  const ElfAddress symbols = file.dynamic_value(DT_SYMTAB);
  if (symbols == 0) return {};
  const std::uint64_t size = gelf_fsize(file.handle(), ELF_T_SYM, count_dynamic_symbols(file), EV_CURRENT);
  return {file.table_at(symbols, size, ELF_T_SYM),
          view_of(file.table_at(file.dynamic_value(DT_STRTAB), file.dynamic_value(DT_STRSZ), ELF_T_BYTE))};
}

std::string_view SymbolTable::name_of(const GElf_Sym& symbol) const {
  const std::string_view name = string_at(strings, symbol.st_name);
  return name.substr(0, name.find('@'));
}

SymbolSearch::SymbolSearch(std::span<const ElfAddress> addresses)
    : addresses_(addresses), covering_(addresses.size()), preceding_(addresses.size()) {}

void SymbolSearch::scan(const SymbolTable& table) {
  // The closest symbol below each address. Names are read last, since most symbols are not the closest.
  std::vector<GElf_Sym> closest(addresses_.size());
  const auto describe = [&](const GElf_Sym& entry) {
    return Symbol{table.name_of(entry), entry.st_value, entry.st_size, GELF_ST_BIND(entry.st_info)};
  };
  GElf_Sym entry;
  for (int i = 1; gelf_getsym(table.symbols, i, &entry) != nullptr; ++i) {
    const int type = GELF_ST_TYPE(entry.st_info);
    if (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE) continue;
    if (entry.st_shndx == SHN_UNDEF || entry.st_shndx == SHN_ABS || entry.st_name == 0) continue;
    const auto first = static_cast<std::size_t>(std::lower_bound(addresses_.begin(), addresses_.end(), entry.st_value) -
                                                addresses_.begin());
    if (first == addresses_.size()) continue;
    // arm64 marks code and data with symbols such as $x.
    if (type == STT_NOTYPE && table.name_of(entry).starts_with('$')) continue;

    if (addresses_[first] - entry.st_value < entry.st_size) {
      const Symbol symbol = describe(entry);
      for (std::size_t at = first; at < addresses_.size() && addresses_[at] - symbol.start < symbol.size; ++at)
        keep_better(covering_[at], symbol);
    }
    GElf_Sym& best = closest[first];
    if (best.st_name == 0 || entry.st_value > best.st_value ||
        (entry.st_value == best.st_value && best.st_size == 0 &&
         (entry.st_size != 0 || alias_rank(describe(entry)) < alias_rank(describe(best)))))
      best = entry;
  }
  for (std::size_t at = 0; at < addresses_.size(); ++at) {
    if (closest[at].st_name != 0) keep_better(preceding_[at], describe(closest[at]));
    if (at > 0) keep_better(preceding_[at], preceding_[at - 1]);
  }
}

}  // namespace skewless::elf
