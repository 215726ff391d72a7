#include "read/symbols/dwarf_file.h"

#include <libdeflate.h>
#include <zstd.h>

#include "core/base/strings.h"
#include "core/elf/bytes.h"

namespace skewless::symbols {
namespace {

constexpr std::uint64_t kBytesBetweenReleases = 16 * kMiB;
constexpr unsigned kCompressedWithZstd = 2;  // ELFCOMPRESS_ZSTD, which older headers lack

bool is_unneeded_section(std::string_view name) {
  return starts_with_any(name, {".debug_loc", ".debug_mac", ".debug_pub", ".debug_gnu_pub", ".debug_frame",
                                ".debug_types", ".debug_names"});
}

bool inflate_into(std::string_view packed, const MappedMemory& into) {
  const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> inflater(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  return inflater && libdeflate_zlib_decompress(inflater.get(), packed.data(), packed.size(), into.data(), into.size(),
                                                nullptr) == LIBDEFLATE_SUCCESS;
}

}  // namespace

DwarfFile::DwarfFile(const elf::ElfFile& file, const DwarfFile* shared) : file_(file), shared_(shared) {
  std::size_t names = 0;
  elf_getshdrstrndx(file.handle(), &names);
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(file.handle(), section)) != nullptr;) {
    GElf_Shdr header;
    const char* text =
        gelf_getshdr(section, &header) != nullptr ? elf_strptr(file.handle(), names, header.sh_name) : nullptr;
    const std::string_view name = text != nullptr ? text : "";
    // libdw decompresses every section that it knows, and follows the link with a plain open().
    if (is_unneeded_section(name) || name == ".gnu_debugaltlink")
      header.sh_type = SHT_NOBITS;
    else if (name.starts_with(".debug_") && (header.sh_flags & SHF_COMPRESSED) != 0)
      decompress(section, header);
    else
      continue;
    gelf_update_shdr(section, &header);
  }
  forget();
}

// libelf would use zlib, which is several times slower, and knows zstd only from 0.189.
void DwarfFile::decompress(Elf_Scn* section, GElf_Shdr& header) {
  GElf_Chdr compression;
  Elf_Data* data = elf_getdata(section, nullptr);
  if (data == nullptr || gelf_getchdr(section, &compression) == nullptr || compression.ch_size == 0) return;
  const std::string_view packed =
      elf::bytes_from(elf::view_of(data), gelf_fsize(file_.handle(), ELF_T_CHDR, 1, EV_CURRENT));
  const MappedMemory& plain = decompressed_.emplace_back("decompress DWARF", compression.ch_size,
                                                         PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS);
  madvise(plain.data(), plain.size(), MADV_HUGEPAGE);
  const bool complete = compression.ch_type == kCompressedWithZstd
                            ? ZSTD_decompress(plain.data(), plain.size(), packed.data(), packed.size()) == plain.size()
                            : inflate_into(packed, plain);
  if (!complete) fail("cannot decompress DWARF: the section is damaged.");
  for (Elf_Data* view : {data, elf_rawdata(section, nullptr)}) {
    view->d_buf = plain.data();
    view->d_size = plain.size();
    view->d_type = ELF_T_BYTE;
  }
  header.sh_flags &= ~GElf_Xword{SHF_COMPRESSED};
}

std::string_view DwarfFile::section(std::string_view name) const {
  const auto found = file_.section(name);
  return found ? elf::view_of(elf_getdata(found->handle, nullptr)) : std::string_view();
}

void DwarfFile::forget() {
  if (dwarf_) file_.release_pages();
  dwarf_.reset(dwarf_begin_elf(file_.handle(), DWARF_C_READ, nullptr));
  if (dwarf_ && shared_ != nullptr && shared_->handle() != nullptr) dwarf_setalt(handle(), shared_->handle());
}

void DwarfFile::passed(Dwarf_Die& unit) {
  if (unit.addr == nullptr || dwarf_dieoffset(&unit) - released_at_ < kBytesBetweenReleases) return;
  released_at_ = dwarf_dieoffset(&unit);
  file_.release_pages();
}

}  // namespace skewless::symbols
