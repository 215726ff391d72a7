#include "read/symbols/source_lines.h"

#include <dwarf.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <unordered_map>

#include "core/elf/bytes.h"
#include "read/symbols/demangle.h"
#include "read/symbols/split_unit.h"

namespace skewless::symbols {
namespace {

using recording::SourceFrame;

constexpr int kDeepestDie = 1000;
constexpr unsigned kDiscriminatorAttribute = 0x2136;  // DW_AT_GNU_discriminator, which dwarf.h lacks
// libdw keeps what it has parsed until it is closed, which is done after this much of .debug_info.
constexpr std::uint64_t kUnitBytesKept = 32 * kMiB;

// Calls `visit` with the index of each of the sorted addresses in a range.
template <typename Visit>
void for_addresses_in(std::span<const ElfAddress> addresses, ElfAddress start, ElfAddress end, Visit visit) {
  if (start <= 1) return;  // where linkers put the code that they have discarded
  for (auto at = std::lower_bound(addresses.begin(), addresses.end(), start); at != addresses.end() && *at < end; ++at)
    visit(static_cast<std::size_t>(at - addresses.begin()));
}

template <typename Visit>
void visit_die_ranges(Dwarf_Die& die, Visit visit) {
  Dwarf_Addr base = 0;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  for (std::ptrdiff_t at = 0; (at = dwarf_ranges(&die, at, &base, &start, &end)) > 0;) visit(start, end);
}

std::uint32_t number_of(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  dwarf_formudata(dwarf_attr(&die, name, &attribute), &value);
  return static_cast<std::uint32_t>(value);
}

// Resolves the addresses of one unit in one walk over its tree.
class UnitReader {
 public:
  UnitReader(Dwarf_Die unit, const SplitUnit* split, std::span<const ElfAddress> addresses)
      : unit_(unit), split_(split), addresses_(addresses), chains_(addresses.size()) {
    Dwarf_Attribute attribute;
    if (const char* directory = dwarf_formstring(dwarf_attr(&unit_, DW_AT_comp_dir, &attribute)))
      directory_ = directory;
    dwarf_getsrcfiles(&unit_, &files_, nullptr);
    // Few functions lie inside types or other functions, which are most of the tree: look there only if need be.
    for (const bool everywhere : {false, true}) {
      everywhere_ = everywhere;
      if (std::ranges::any_of(chains_, &std::vector<Dwarf_Die>::empty))
        walk(split != nullptr ? split->root() : unit, 0, 0);
    }
  }

  std::vector<SourceFrame> frames(std::size_t index) {
    std::vector<Dwarf_Die>& chain = chains_[index];
    Dwarf_Line* row = dwarf_getsrc_die(&unit_, addresses_[index]);
    if (chain.empty() && row == nullptr) return {};
    std::vector<SourceFrame> frames(std::max<std::size_t>(chain.size(), 1));
    for (std::size_t i = 0; i < chain.size(); ++i) {
      add_function(chain[i], frames[i]);
      if (i == 0 || dwarf_hasattr(&chain[i], DW_AT_call_file) == 0) continue;
      frames[i - 1].file = full_path(dwarf_filesrc(files_, number_of(chain[i], DW_AT_call_file), nullptr, nullptr));
      frames[i - 1].line = number_of(chain[i], DW_AT_call_line);
      frames[i - 1].discriminator = number_of(chain[i], kDiscriminatorAttribute);
    }
    if (int line = 0; dwarf_lineno(row, &line) == 0) {
      frames.back().file = full_path(dwarf_linesrc(row, nullptr, nullptr));
      frames.back().line = static_cast<std::uint32_t>(line);
      dwarf_linediscriminator(row, &frames.back().discriminator);
    }
    for (std::size_t i = 0; i < chain.size(); ++i) add_declaration(chain[i], frames[i]);
    return frames;
  }

 private:
  void add_declaration(Dwarf_Die& function, SourceFrame& frame) {
    Dwarf_Attribute attribute;
    Dwarf_Word index = 0;
    if (dwarf_hasattr_integrate(&function, DW_AT_external) != 0 || frame.start_line == 0 ||
        dwarf_formudata(dwarf_attr_integrate(&function, DW_AT_decl_file, &attribute), &index) != 0)
      return;
    // After link-time optimization or dwz, the declaration lies in another unit, which numbers its own files.
    Dwarf_Files* files = files_;
    if (Dwarf_Die other;
        split_ == nullptr && attribute.cu != unit_.cu &&
        dwarf_getsrcfiles(dwarf_cu_die(attribute.cu, &other, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr),
                          &files, nullptr) != 0)
      return;
    const std::string& file = full_path(dwarf_filesrc(files, index, nullptr, nullptr));
    if (file.empty()) return;
    frame.declared_line = frame.start_line;
    if (file != frame.file) frame.declared_file = file;
  }

  // `level` counts the functions around `parent` that hold an address.
  void walk(Dwarf_Die parent, std::size_t level, int depth) {
    Dwarf_Die die;
    if (depth > kDeepestDie || dwarf_child(&parent, &die) != 0) return;
    do {
      switch (dwarf_tag(&die)) {
        case DW_TAG_subprogram:
          if (claim(die, 0))
            walk(die, 1, depth + 1);
          else if (everywhere_)
            walk(die, 0, depth + 1);
          break;
        case DW_TAG_inlined_subroutine:
          if (level > 0 && claim(die, level)) walk(die, level + 1, depth + 1);
          break;
        case DW_TAG_class_type:
        case DW_TAG_structure_type:
        case DW_TAG_union_type:
        case DW_TAG_enumeration_type:
          if (everywhere_) walk(die, 0, depth + 1);
          break;
        case DW_TAG_namespace:
        case DW_TAG_module:
        case DW_TAG_lexical_block:
        case DW_TAG_try_block:
        case DW_TAG_catch_block: walk(die, level, depth + 1); break;
        default: break;
      }
    } while (dwarf_siblingof(&die, &die) == 0);
  }

  bool claim(Dwarf_Die& die, std::size_t level) {
    bool any = false;
    const auto claim_range = [&](ElfAddress start, ElfAddress end) {
      for_addresses_in(addresses_, start, end, [&](std::size_t index) {
        if (chains_[index].size() != level) return;
        chains_[index].push_back(die);
        any = true;
      });
    };
    if (split_ != nullptr)
      split_->visit_ranges(die, claim_range);
    else
      visit_die_ranges(die, claim_range);
    return any;
  }

  void add_function(Dwarf_Die& die, SourceFrame& frame) {
    Dwarf_Attribute attribute;
    const char* text = nullptr;
    for (const unsigned name : {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name})
      if (text == nullptr) text = dwarf_formstring(dwarf_attr_integrate(&die, name, &attribute));
    const auto [entry, is_new] = names_.try_emplace(text);
    if (is_new && text != nullptr) entry->second = demangle(text);
    frame.function = entry->second;
    if (text != nullptr && frame.function != text) frame.linkage_name = text;
    if (int line = 0; dwarf_decl_line(&die, &line) == 0) frame.start_line = static_cast<std::uint32_t>(line);
  }

  const std::string& full_path(const char* file) {
    const auto [entry, is_new] = paths_.try_emplace(file);
    // libdw has put the unit's directory before some files already, which only an absolute one lets us tell.
    if (is_new && file != nullptr)
      entry->second = (directory_.is_absolute() ? directory_ / file : std::filesystem::path(file)).lexically_normal();
    return entry->second;
  }

  Dwarf_Die unit_;
  const SplitUnit* split_;
  std::span<const ElfAddress> addresses_;
  std::vector<std::vector<Dwarf_Die>> chains_;
  bool everywhere_ = false;
  std::filesystem::path directory_;
  Dwarf_Files* files_ = nullptr;
  std::unordered_map<const char*, std::string> names_, paths_;
};

Dwarf_Off header_offset(Dwarf_Die& unit) { return dwarf_dieoffset(&unit) - dwarf_cuoffset(&unit); }

// libdw's reader of .debug_aranges touches every unit of the file. Sets in the rare 64-bit format are left out.
template <typename Visit>
void visit_address_table(std::string_view table, Visit visit) {
  constexpr std::size_t kHeaderSize = 16;  // with its padding
  for (std::uint64_t size = 0; (size = std::uint64_t{4} + elf::load<std::uint32_t>(table, 0)) <= table.size();) {
    const std::string_view set = table.substr(0, size);
    table.remove_prefix(size);
    if (elf::load<std::uint8_t>(set, 10) != sizeof(ElfAddress)) continue;
    for (std::size_t at = kHeaderSize; at + 16 <= set.size(); at += 16) {
      const auto start = elf::load<ElfAddress>(set, at);
      visit(elf::load<std::uint32_t>(set, 6), start, start + elf::load<std::uint64_t>(set, at + 8));
    }
  }
}

// The indexes of the addresses, by the offset of their unit.
std::map<Dwarf_Off, std::vector<std::size_t>> group_by_unit(DwarfFile& dwarf, std::span<const ElfAddress> addresses) {
  constexpr Dwarf_Off kNoUnit = ~Dwarf_Off{0};
  std::vector<Dwarf_Off> unit_of(addresses.size(), kNoUnit);
  std::vector<Dwarf_Off> listed;
  const auto assign = [&](Dwarf_Off unit, ElfAddress start, ElfAddress end) {
    if (listed.empty() || listed.back() != unit) listed.push_back(unit);
    for_addresses_in(addresses, start, end,
                     [&](std::size_t index) { unit_of[index] = std::min(unit_of[index], unit); });
  };
  visit_address_table(dwarf.section(".debug_aranges"), assign);

  // Clang writes no such table, and a program may mix compilers.
  if (std::ranges::count(unit_of, kNoUnit) != 0) {
    const std::set<Dwarf_Off> in_table(listed.begin(), listed.end());
    Dwarf_Die unit;
    for (Dwarf_CU* at = nullptr; dwarf_get_units(dwarf.handle(), at, &at, nullptr, nullptr, &unit, nullptr) == 0;) {
      dwarf.passed(unit);
      if (unit.addr == nullptr || in_table.contains(header_offset(unit))) continue;
      visit_die_ranges(unit, [&](ElfAddress start, ElfAddress end) { assign(header_offset(unit), start, end); });
    }
  }
  std::map<Dwarf_Off, std::vector<std::size_t>> groups;
  for (std::size_t index = 0; index < addresses.size(); ++index)
    if (unit_of[index] != kNoUnit) groups[unit_of[index]].push_back(index);
  return groups;
}

// Walks on from `reached`, as libdw would have to: it finds a unit by the header of each one before it.
std::optional<Dwarf_Die> advance_to_unit(DwarfFile& dwarf, Dwarf_CU*& reached, Dwarf_Off offset) {
  Dwarf_Die unit;
  for (Dwarf_CU* next = nullptr;
       dwarf_get_units(dwarf.handle(), reached, &next, nullptr, nullptr, &unit, nullptr) == 0;) {
    if (unit.addr != nullptr && header_offset(unit) > offset) break;
    reached = next;
    dwarf.passed(unit);
    if (unit.addr != nullptr && header_offset(unit) == offset) return unit;
  }
  return std::nullopt;
}

}  // namespace

std::vector<std::vector<SourceFrame>> find_source_frames(const FoundFile& file, std::span<const ElfAddress> addresses,
                                                         const FileSearch& search) {
  std::vector<std::vector<SourceFrame>> frames(addresses.size());
  const std::optional<FoundFile> shared_file = search.shared_file(file);
  std::optional<DwarfFile> shared;
  if (shared_file) shared.emplace(shared_file->elf, nullptr);
  DwarfFile dwarf(file.elf, shared ? &*shared : nullptr);
  if (dwarf.handle() == nullptr) return frames;

  std::uint64_t bytes_kept = 0;
  Dwarf_CU* reached = nullptr;
  for (const auto& [offset, indexes] : group_by_unit(dwarf, addresses)) {
    if (bytes_kept > kUnitBytesKept) {
      dwarf.forget();
      bytes_kept = 0;
      reached = nullptr;
    }
    auto unit = advance_to_unit(dwarf, reached, offset);
    if (!unit) continue;
    Dwarf_Off next = offset;
    dwarf_nextcu(dwarf.handle(), offset, &next, nullptr, nullptr, nullptr, nullptr);
    bytes_kept += next - offset;

    std::vector<ElfAddress> own;
    own.reserve(indexes.size());
    for (const std::size_t index : indexes) own.push_back(addresses[index]);
    const auto split = SplitUnit::find(*unit, dwarf, search);
    UnitReader reader(*unit, split.get(), own);
    for (std::size_t i = 0; i < own.size(); ++i) frames[indexes[i]] = reader.frames(i);
  }
  return frames;
}

}  // namespace skewless::symbols
