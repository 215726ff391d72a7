#include "capture/runtimes/common/unnamed.h"

#include <algorithm>

#include "core/elf/bytes.h"

namespace skewless::runtimes {
namespace {

std::string_view section_bytes(const elf::ElfFile& file, std::string_view name) {
  const GElf_Shdr section = file.section(name).value_or(elf::ElfFile::Section{}).header;
  return file.bytes(section.sh_offset, std::min(section.sh_size, 16 * kMiB));
}

}  // namespace

skl_thread_locals find_thread_locals(const elf::ElfFile& file) {
  const GElf_Phdr* segment = file.segment(PT_TLS);
  if (segment == nullptr || segment->p_memsz > kMiB || segment->p_align > kMiB) return {};
  const auto words = static_cast<__u16>(std::min<std::uint64_t>(segment->p_memsz / 8, SKL_MOST_THREAD_LOCALS));
  const bool arm64 = file.header().e_machine == EM_AARCH64;
  // An executable's are next to the thread pointer: on arm64 after two words, and otherwise before it.
  if (file.segment(PT_INTERP) != nullptr || file.header().e_type == ET_EXEC ||
      (file.dynamic_value(DT_FLAGS_1) & DF_1_PIE) != 0) {
    const std::uint64_t alignment = std::max<std::uint64_t>(segment->p_align, 1);
    const auto bytes = static_cast<__s32>(((arm64 ? 16 : segment->p_memsz) + alignment - 1) / alignment * alignment);
    return {.distance = arm64 ? bytes : -bytes, .words = words};
  }
  for (const char* name : {".rela.dyn", ".rela.plt"}) {
    const std::string_view relocations = section_bytes(file, name);
    for (std::size_t at = 0; at < relocations.size(); at += sizeof(Elf64_Rela)) {
      const auto [slot, info, addend] = elf::load<Elf64_Rela>(relocations, at);
      // One with a symbol may be of another file's variable.
      if (ELF64_R_SYM(info) != 0) continue;
      const auto distance = static_cast<__s32>(-static_cast<std::uint64_t>(addend));
      switch (ELF64_R_TYPE(info)) {
        case R_X86_64_TPOFF64:
        case R_AARCH64_TLS_TPREL: return {slot, distance, words};
        case R_X86_64_TLSDESC:
        case R_AARCH64_TLSDESC: return {slot + 8, distance, words};
        case R_X86_64_DTPMOD64:
        case R_AARCH64_TLS_DTPMOD:
          // musl's table has only the addresses, and glibc's a second word for each.
          return {slot, 0, words,
                  static_cast<__u16>(section_bytes(file, ".dynstr").find("GLIBC_") != std::string_view::npos ? 16 : 8)};
        default: break;
      }
    }
  }
  return {};
}

}  // namespace skewless::runtimes
