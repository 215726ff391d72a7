#include "fuzz/targets.h"

#include <elf.h>

#include <array>
#include <stdexcept>

namespace skewless::fuzz {

std::span<const Target* const> targets() {
  static const std::array all{&kRecording, &kCfi,           &kMachineCode,   &kPerfMap,    &kJitdump,
                              &kMarkers,   &kGopclntab,     &kPerfData,      &kScriptCode, &kScriptFrames,
                              &kV8Heap,    &kHotSpotFrames, &kHotSpotTables, &kSourceMap};
  return all;
}

void expect(bool condition, const char* promise) {
  if (!condition) throw std::logic_error(std::string("broken promise: ") + promise);
}

void touch(std::string_view bytes) {
  [[maybe_unused]] volatile std::size_t sum = std::hash<std::string>{}(std::string(bytes));
}

std::string elf_around(std::string_view section_name, std::string_view contents, std::uint16_t machine) {
  constexpr std::uint64_t kSectionsAt = sizeof(Elf64_Ehdr) + 2 * sizeof(Elf64_Phdr);
  constexpr std::uint64_t kNamesAt = kSectionsAt + 3 * sizeof(Elf64_Shdr);
  constexpr std::uint64_t kContentsAt = 1024;
  const std::uint64_t size = contents.size();
  const Elf64_Ehdr header{.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                          .e_type = ET_DYN,
                          .e_machine = machine,
                          .e_version = EV_CURRENT,
                          .e_phoff = sizeof header,
                          .e_shoff = kSectionsAt,
                          .e_ehsize = sizeof header,
                          .e_phentsize = sizeof(Elf64_Phdr),
                          .e_phnum = 2,
                          .e_shentsize = sizeof(Elf64_Shdr),
                          .e_shnum = 3,
                          .e_shstrndx = 1};
  std::string file = packed(header, Elf64_Phdr{PT_LOAD, PF_R | PF_X, 0, kCodeAddress, 0, kContentsAt, kContentsAt, 1},
                            Elf64_Phdr{PT_LOAD, PF_R | PF_W, kContentsAt, kSectionAddress, 0, size, size, 1},
                            Elf64_Shdr{}, Elf64_Shdr{0, SHT_STRTAB, 0, 0, kNamesAt, section_name.size() + 2},
                            Elf64_Shdr{1, SHT_PROGBITS, SHF_ALLOC, kSectionAddress, kContentsAt, size}, '\0');
  file.append(section_name).resize(kContentsAt);
  return file.append(contents);
}

}  // namespace skewless::fuzz
