#include "read/symbols/split_unit.h"

#include <dwarf.h>

#include "core/elf/bytes.h"
#include "core/recording/encoding.h"

namespace skewless::symbols {
namespace {

constexpr std::size_t kRangeListHeader = 12;

// An index or an offset as it is stored; libdw would resolve it against sections that a .dwo lacks.
std::uint64_t raw_value(const Dwarf_Attribute& attribute) {
  std::string_view bytes(reinterpret_cast<const char*>(attribute.valp), protozero::max_varint_length);
  return attribute.form == DW_FORM_sec_offset ? elf::load<std::uint32_t>(bytes, 0) : recording::take_number(bytes);
}

Dwarf_Attribute* either_attribute(Dwarf_Die& die, unsigned standard, unsigned gnu, Dwarf_Attribute& result) {
  return dwarf_attr(&die, dwarf_hasattr(&die, standard) != 0 ? standard : gnu, &result);
}

std::uint64_t unit_id(Dwarf_CU* unit) {
  std::uint64_t id = 0;
  dwarf_cu_info(unit, nullptr, nullptr, nullptr, nullptr, &id, nullptr, nullptr);
  return id;
}

}  // namespace

std::unique_ptr<SplitUnit> SplitUnit::find(Dwarf_Die& skeleton, const DwarfFile& program, const FileSearch& search) {
  Dwarf_Attribute attribute;
  const char* name = dwarf_formstring(either_attribute(skeleton, DW_AT_dwo_name, DW_AT_GNU_dwo_name, attribute));
  const char* directory = dwarf_formstring(dwarf_attr(&skeleton, DW_AT_comp_dir, &attribute));
  if (name == nullptr) return nullptr;
  std::unique_ptr<SplitUnit> found;
  search.split_file(name, directory != nullptr ? directory : ".", [&](FoundFile file) {
    auto split = std::make_unique<SplitUnit>(std::move(file));
    std::uint8_t type = 0;
    for (Dwarf_CU* unit = nullptr;
         dwarf_get_units(split->dwarf_.handle(), unit, &unit, nullptr, &type, &split->root_, nullptr) == 0;) {
      if (type != DW_UT_split_compile || unit_id(unit) != unit_id(skeleton.cu)) continue;
      found = std::move(split);
      return true;
    }
    return false;
  });
  if (!found) return nullptr;

  const auto part_of = [&](std::string_view section, Dwarf_Attribute* base) {
    return elf::bytes_from(program.section(section), base != nullptr ? raw_value(*base) : 0);
  };
  dwarf_lowpc(&skeleton, &found->base_);
  found->addresses_ =
      part_of(".debug_addr", either_attribute(skeleton, DW_AT_addr_base, DW_AT_GNU_addr_base, attribute));
  found->range_pairs_ = part_of(".debug_ranges", dwarf_attr(&skeleton, DW_AT_GNU_ranges_base, &attribute));
  found->range_lists_ = found->dwarf_.section(".debug_rnglists.dwo");
  return found;
}

ElfAddress SplitUnit::address(std::uint64_t index) const { return elf::load<std::uint64_t>(addresses_, 8 * index); }

void SplitUnit::visit_list(std::string_view list, const RangeVisitor& visit) const {
  for (ElfAddress base = base_; !list.empty();) {
    const std::uint64_t kind = recording::take_number(list);
    if (kind == DW_RLE_base_addressx) {
      base = address(recording::take_number(list));
      continue;
    }
    if (kind != DW_RLE_startx_endx && kind != DW_RLE_startx_length && kind != DW_RLE_offset_pair) return;
    const std::uint64_t first = recording::take_number(list);
    const std::uint64_t second = recording::take_number(list);
    if (kind == DW_RLE_offset_pair)
      visit(base + first, base + second);
    else
      visit(address(first), kind == DW_RLE_startx_endx ? address(second) : address(first) + second);
  }
}

void SplitUnit::visit_ranges(Dwarf_Die& die, const RangeVisitor& visit) const {
  Dwarf_Attribute attribute;
  Dwarf_Attribute high;
  if (dwarf_attr(&die, DW_AT_low_pc, &attribute) != nullptr && dwarf_attr(&die, DW_AT_high_pc, &high) != nullptr) {
    const ElfAddress start = address(raw_value(attribute));
    Dwarf_Word size = 0;
    if (dwarf_formudata(&high, &size) == 0) visit(start, start + size);
    return;
  }
  if (dwarf_attr(&die, DW_AT_ranges, &attribute) == nullptr) return;
  const std::uint64_t value = raw_value(attribute);
  if (attribute.form == DW_FORM_rnglistx) {
    const std::string_view offsets = elf::bytes_from(range_lists_, kRangeListHeader);
    visit_list(elf::bytes_from(offsets, elf::load<std::uint32_t>(offsets, 4 * value)), visit);
  } else if (!range_lists_.empty()) {
    visit_list(elf::bytes_from(range_lists_, value), visit);
  } else {
    ElfAddress base = base_;
    for (std::uint64_t at = value;; at += 16) {
      const auto start = elf::load<std::uint64_t>(range_pairs_, at);
      const auto end = elf::load<std::uint64_t>(range_pairs_, at + 8);
      if (start == 0 && end == 0) return;
      if (start == ~ElfAddress{0})
        base = end;
      else
        visit(base + start, base + end);
    }
  }
}

}  // namespace skewless::symbols
