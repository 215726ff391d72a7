#include "core/elf/plt.h"

#include "core/elf/bytes.h"

namespace skewless::elf {

PltStubs::PltStubs(const ElfFile& file, std::vector<SymbolTable> symbols)
    : file_(file), symbols_(std::move(symbols)), imports_(SymbolTable::dynamic(file)) {
  for (const char* name : {".plt", ".plt.sec", ".plt.got", ".iplt"})
    if (const auto section = file.section(name)) sections_.push_back(section->header);
  // A static program has the section alone.
  if (const auto section = file.section(".rela.plt"))
    jump_relocations_ = file.table_at(section->header.sh_addr, section->header.sh_size, ELF_T_RELA);
  else
    jump_relocations_ = file.table_at(file.dynamic_value(DT_JMPREL), file.dynamic_value(DT_PLTRELSZ), ELF_T_RELA);
}

const GElf_Shdr* PltStubs::section_of(ElfAddress address) const {
  for (const GElf_Shdr& section : sections_)
    if (address - section.sh_addr < section.sh_size) return &section;
  return nullptr;
}

std::string_view PltStubs::code_at(ElfAddress address, std::uint64_t size) const {
  return file_.mapped_bytes(address).substr(0, size);
}

ElfAddress PltStubs::x86_slot(ElfAddress address) const {
  const GElf_Shdr* section = section_of(address);
  ElfAddress start = address - (address - (section != nullptr ? section->sh_addr : 0)) % 16;
  // Stubs that are never bound lazily take 8 bytes: a jump and a two-byte nop.
  if (address - start >= 8 && code_at(start + 6, 2) == "\x66\x90" && code_at(start, 2) == "\xff\x25") start += 8;
  const std::string_view stub = code_at(start, 16);
  std::size_t at = 0;
  const auto next_is = [&](std::string_view bytes) { return bytes_from(stub, at).starts_with(bytes); };
  if (next_is("\xf3\x0f\x1e\xfa")) at += 4;  // endbr64
  if (next_is("\x41\xbb")) at += 6;          // mov $INDEX, %r11d
  if (next_is("\xf2")) at += 1;              // bnd
  if (next_is("\xff\x25")) return start + at + 6 + static_cast<ElfAddress>(load<std::int32_t>(stub, at + 2));
  GElf_Rela relocation;
  if (section != nullptr && next_is("h") &&  // push $INDEX
      gelf_getrela(jump_relocations_, load<std::int32_t>(stub, at + 1), &relocation) != nullptr)
    return relocation.r_offset;
  return 0;
}

// A stub is [bti c;] adrp x16, PAGE; ldr x17, [x16, OFFSET]; add x16, x16, OFFSET; [autia1716;] br x17.
ElfAddress PltStubs::arm64_slot(ElfAddress address) const {
  constexpr std::uint32_t kBtiC = 0xd503245f;
  constexpr std::uint32_t kBrX17 = 0xd61f0220;
  const auto instruction = [&](ElfAddress at) { return load<std::uint32_t>(code_at(at, 4), 0); };
  ElfAddress at = address & ~ElfAddress{3};
  if (instruction(at) == kBtiC) at += 4;
  for (int back = 0; back < 5; ++back, at -= 4) {
    const std::uint32_t adrp = instruction(at);
    const std::uint32_t ldr = instruction(at + 4);
    if (back > 0 && adrp == kBrX17) break;
    if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211) continue;
    const std::uint32_t pages = ((adrp >> 5 & 0x7ffff) << 2) | (adrp >> 29 & 3);
    const std::int64_t distance =
        std::int64_t{static_cast<std::int32_t>(pages << 11)} * 2;  // 21 signed bits, times 4096
    return (at & ~ElfAddress{0xfff}) + static_cast<ElfAddress>(distance) + ElfAddress{ldr >> 10 & 0xfff} * 8;
  }
  return 0;
}

void PltStubs::read_slots() {
  auto& slots = slots_.emplace();
  GElf_Rela relocation;
  for (int i = 0; gelf_getrela(jump_relocations_, i, &relocation) != nullptr; ++i)
    slots.emplace(relocation.r_offset, Slot{relocation, true});
  if (sections_.empty()) return;
  Elf_Data* others = file_.table_at(file_.dynamic_value(DT_RELA), file_.dynamic_value(DT_RELASZ), ELF_T_RELA);
  // The relative relocations come first, are most of them, and name nothing.
  for (int i = static_cast<int>(file_.dynamic_value(DT_RELACOUNT)); gelf_getrela(others, i, &relocation) != nullptr;
       ++i)
    slots.emplace(relocation.r_offset, Slot{relocation, false});
}

std::string_view PltStubs::callee(ElfAddress address) {
  if (!sections_.empty() && !in_section(address)) return {};
  const int machine = file_.header().e_machine;
  const ElfAddress slot = machine == EM_X86_64 ? x86_slot(address) : machine == EM_AARCH64 ? arm64_slot(address) : 0;
  if (slot == 0) return {};
  if (!slots_) read_slots();
  const auto found = slots_->find(slot);
  if (found == slots_->end() || (!found->second.only_for_stubs && !in_section(address))) return {};

  const GElf_Rela& relocation = found->second.relocation;
  if (const auto index = static_cast<int>(GELF_R_SYM(relocation.r_info))) {
    GElf_Sym symbol;
    return gelf_getsym(imports_.symbols, index, &symbol) != nullptr ? imports_.name_of(symbol) : std::string_view();
  }
  const auto chooser = static_cast<ElfAddress>(relocation.r_addend);
  SymbolSearch search({&chooser, 1});
  for (const SymbolTable& table : symbols_) search.scan(table);
  return search.covering(0).name;
}

}  // namespace skewless::elf
