#include "core/unwind/cfi.h"

#include <dwarf.h>

#include <algorithm>
#include <optional>
#include <unordered_map>

#include "core/unwind/code_segments.h"
#include "core/unwind/cursor.h"

namespace skewless::unwind {
namespace {

struct FrameSection {
  std::string_view bytes;
  ElfAddress address = 0;
  bool is_debug_frame = false;

  std::uint32_t offset_of(const Cursor& cursor) const {
    return static_cast<std::uint32_t>(cursor.rest().data() - bytes.data());
  }
};

std::uint64_t read_encoded_number(Cursor& cursor, std::uint8_t encoding) {
  switch (encoding & 0x0f) {
    case DW_EH_PE_sdata4: return static_cast<std::uint64_t>(cursor.fixed<std::int32_t>());
    case DW_EH_PE_udata4: return cursor.fixed<std::uint32_t>();
    case DW_EH_PE_sdata2: return static_cast<std::uint64_t>(cursor.fixed<std::int16_t>());
    case DW_EH_PE_udata2: return cursor.fixed<std::uint16_t>();
    case DW_EH_PE_sleb128: return static_cast<std::uint64_t>(cursor.sleb());
    case DW_EH_PE_uleb128: return cursor.uleb();
    case DW_EH_PE_absptr:
    case DW_EH_PE_sdata8:
    case DW_EH_PE_udata8: return cursor.fixed<std::uint64_t>();
    default: cursor.fail(); return 0;
  }
}

ElfAddress read_pointer(Cursor& cursor, std::uint8_t encoding, const FrameSection& section) {
  const ElfAddress here = section.address + section.offset_of(cursor);
  const std::uint64_t number = read_encoded_number(cursor, encoding);
  switch (encoding & 0xf0) {
    case DW_EH_PE_absptr: return number;
    case DW_EH_PE_pcrel: return here + number;
    case DW_EH_PE_datarel: return section.address + number;
    default: cursor.fail(); return 0;
  }
}

// What follows the length that every entry begins with.
struct FrameEntry {
  Cursor body;
  bool is_cie;
  std::uint64_t cie_offset;
};

FrameEntry read_entry(Cursor& entries, const FrameSection& section) {
  std::uint64_t length = entries.fixed<std::uint32_t>();
  const bool is_64_bit = length == UINT32_MAX;
  if (is_64_bit) length = entries.fixed<std::uint64_t>();
  const std::uint64_t id_offset = section.offset_of(entries);
  Cursor body(entries.take(length));
  const std::uint64_t id = is_64_bit ? body.fixed<std::uint64_t>() : body.fixed<std::uint32_t>();
  if (section.is_debug_frame) return {body, id == (is_64_bit ? UINT64_MAX : UINT32_MAX), id};
  return {body, id == 0, id_offset - id};
}

std::optional<Cie> read_cie(const FrameSection& section, std::uint64_t offset) {
  if (offset >= section.bytes.size()) return std::nullopt;
  Cursor entries(section.bytes.substr(offset, Cfi::kLongestCie));
  auto [body, is_cie, unused] = read_entry(entries, section);
  const std::uint8_t version = body.byte();
  const std::string_view augmentation = body.text();
  if (!is_cie || version < 1 || version > 4) return std::nullopt;
  if (version == 4) body.take(2);  // the sizes of an address and a segment selector

  Cie cie{.in_debug_frame = section.is_debug_frame};
  cie.code_alignment = body.uleb();
  cie.data_alignment = body.sleb();
  cie.return_register = version == 1 ? body.byte() : body.uleb();
  cie.has_augmentation_data = augmentation.starts_with('z');
  Cursor data(body.take(cie.has_augmentation_data ? body.uleb() : 0));
  for (const char letter : augmentation) {
    switch (letter) {
      case 'R': cie.pointer_encoding = data.byte(); break;
      case 'L': data.byte(); break;
      case 'P': read_encoded_number(data, data.byte()); break;
      case 'S': cie.is_signal_frame = true; break;
      case 'z':
      case 'B':         // arm64: return addresses are signed with the second key
      case 'G': break;  // arm64: the stack is tagged
      default: return std::nullopt;
    }
  }
  cie.instructions = body.rest();
  if (body.failed() || data.failed()) return std::nullopt;
  return cie;
}

void read_entries(const FrameSection& section, const CodeSegments& code, Cfi& cfi) {
  std::unordered_map<std::uint64_t, std::optional<std::uint32_t>> cie_at;
  for (Cursor entries(section.bytes); !entries.empty() && cfi.fdes.size() < Cfi::kMostFdes;) {
    auto [body, is_cie, cie_offset] = read_entry(entries, section);
    if (is_cie || body.failed()) continue;

    const auto [known, is_new] = cie_at.try_emplace(cie_offset);
    if (cie_at.size() > Cfi::kMostCies) return;
    if (const auto cie = is_new ? read_cie(section, cie_offset) : std::nullopt) {
      known->second = static_cast<std::uint32_t>(cfi.cies.size());
      cfi.cies.push_back(*cie);
    }
    if (!known->second) continue;

    const Cie& cie = cfi.cies[*known->second];
    const ElfAddress start = read_pointer(body, cie.pointer_encoding, section);
    const std::uint64_t size = read_encoded_number(body, cie.pointer_encoding);
    if (cie.has_augmentation_data) body.take(body.uleb());
    // A function that the linker dropped keeps its entry in .debug_frame, at address 0.
    if (body.failed() || start == 0 || size == 0 || !code.holds(start, size)) continue;
    cfi.fdes.push_back({start, static_cast<std::uint32_t>(size), *known->second, section.offset_of(body),
                        static_cast<std::uint32_t>(body.rest().size())});
  }
}

// .eh_frame_hdr says where .eh_frame begins. It ends with the last entry that the header's search table lists.
FrameSection eh_frame_from_segment(const elf::ElfFile& file) {
  const GElf_Phdr* segment = file.segment(PT_GNU_EH_FRAME);
  if (segment == nullptr) return {};
  const FrameSection header{file.bytes(segment->p_offset, segment->p_filesz), segment->p_vaddr};
  Cursor cursor(header.bytes);
  const std::uint8_t version = cursor.byte();
  const std::uint8_t start_encoding = cursor.byte();
  const std::uint8_t count_encoding = cursor.byte();
  const std::uint8_t table_encoding = cursor.byte();
  const ElfAddress start = read_pointer(cursor, start_encoding, header);
  const auto offset = file.to_offset(start);
  if (version != 1 || cursor.failed() || !offset) return {};

  ElfAddress last = start;
  for (auto count = read_pointer(cursor, count_encoding, header); count > 0 && !cursor.failed(); --count) {
    read_pointer(cursor, table_encoding, header);
    last = std::max(last, read_pointer(cursor, table_encoding, header));
  }
  std::uint64_t size = last - start + 4 + Cursor(file.bytes(*offset + (last - start), 4)).fixed<std::uint32_t>();
  if (cursor.failed()) {  // no search table: the rest of the segment
    for (const GElf_Phdr& load : file.segments())
      if (load.p_type == PT_LOAD && start - load.p_vaddr < load.p_filesz) size = load.p_filesz - (start - load.p_vaddr);
  }
  return {file.bytes(*offset, size), start};
}

FrameSection find_eh_frame(const elf::ElfFile& file) {
  if (const auto section = file.section(".eh_frame")) return {file.contents(*section), section->header.sh_addr};
  return eh_frame_from_segment(file);
}

}  // namespace

Cfi::Cfi(const elf::ElfFile& file) {
  const CodeSegments code(file);
  if (code.all().empty()) return;
  const FrameSection loaded = find_eh_frame(file);
  eh_frame = loaded.bytes;
  if (const auto section = file.section(".debug_frame")) debug_frame = file.contents(*section);

  constexpr std::size_t kShortestUsualFde = 20;
  fdes.reserve(std::min(kMostFdes, (eh_frame.size() + debug_frame.size()) / kShortestUsualFde));
  read_entries(loaded, code, *this);
  read_entries({.bytes = debug_frame, .is_debug_frame = true}, code, *this);

  // Where both sections describe a function, .eh_frame wins: its CIEs come first.
  std::ranges::sort(fdes, {}, [](const Fde& fde) { return std::pair(fde.start, fde.cie); });
  ElfAddress covered = 0;
  std::erase_if(fdes, [&](const Fde& fde) {
    if (fde.start < covered) return true;
    covered = fde.end();
    return false;
  });
}

std::vector<FunctionRange> function_ranges(const elf::ElfFile& file) {
  const Cfi cfi(file);
  std::vector<FunctionRange> ranges;
  ranges.reserve(cfi.fdes.size());
  for (const Fde& fde : cfi.fdes) ranges.push_back({fde.start, fde.end()});
  return ranges;
}

}  // namespace skewless::unwind
