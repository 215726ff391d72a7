#include "core/elf/elf_file.h"

#include "core/base/files.h"
#include "core/elf/bytes.h"

namespace skewless::elf {
namespace {

constexpr std::size_t kMostSegments = 4096;
constexpr std::uint64_t kLargestNotes = kMiB;
constexpr std::size_t kLongestBuildId = 64;

// libelf allocates for every section at once. Past 65,279 the count moves out of the header and is unbounded; only
// object files have that many.
bool has_bounded_section_count(std::string_view start) {
  const auto counted_in_header = [&](const auto& header) {
    return start.size() >= sizeof header && (header.e_shnum != 0 || header.e_shoff == 0);
  };
  return load<std::uint8_t>(start, EI_CLASS) == ELFCLASS32 ? counted_in_header(load<Elf32_Ehdr>(start, 0))
                                                           : counted_in_header(load<Elf64_Ehdr>(start, 0));
}

// `start` holds the first bytes of a file.
bool libelf_can_open(std::string_view start) {
  static const bool is_ready = elf_version(EV_CURRENT) != EV_NONE;
  return is_ready && has_bounded_section_count(start);
}

}  // namespace

std::string_view view_of(const Elf_Data* data) {
  if (data == nullptr || data->d_buf == nullptr) return {};
  return {static_cast<const char*>(data->d_buf), data->d_size};
}

std::string_view string_at(std::string_view table, std::uint64_t offset) {
  const std::string_view rest = bytes_from(table, offset);
  return rest.substr(0, rest.find('\0'));
}

std::optional<ElfFile> ElfFile::open(int fd) {
  if (!libelf_can_open(read_at(fd, 0, sizeof(Elf64_Ehdr)))) return std::nullopt;
  return adopt(elf_begin(fd, ELF_C_READ, nullptr), fd, nullptr);
}

std::optional<ElfFile> ElfFile::map(int fd) {
  if (!libelf_can_open(read_at(fd, 0, sizeof(Elf64_Ehdr)))) return std::nullopt;
  return adopt(elf_begin(fd, ELF_C_READ_MMAP, nullptr), -1, nullptr);
}

std::optional<ElfFile> ElfFile::from_memory(std::string image) {
  if (!libelf_can_open(image)) return std::nullopt;
  auto owned = std::make_unique<std::string>(std::move(image));
  Elf* elf = elf_memory(owned->data(), owned->size());
  return adopt(elf, -1, std::move(owned));
}

std::optional<ElfFile> ElfFile::adopt(Elf* elf, int fd, std::unique_ptr<std::string> image) {
  ElfFile file;
  file.fd_ = fd;
  file.image_ = std::move(image);
  file.elf_.reset(elf);
  std::size_t count = 0;
  if (elf == nullptr || gelf_getehdr(elf, &file.header_) == nullptr || elf_getphdrnum(elf, &count) != 0 ||
      count > kMostSegments)
    return std::nullopt;
  file.segments_.resize(count);
  for (std::size_t i = 0; i < count; ++i)
    if (gelf_getphdr(elf, static_cast<int>(i), &file.segments_[i]) == nullptr) return std::nullopt;
  return file;
}

const GElf_Phdr* ElfFile::segment(std::uint32_t type) const {
  for (const GElf_Phdr& candidate : segments_)
    if (candidate.p_type == type) return &candidate;
  return nullptr;
}

std::optional<ElfFile::Section> ElfFile::section(std::string_view name) const {
  std::size_t names = 0;
  if (elf_getshdrstrndx(handle(), &names) != 0) return std::nullopt;
  Section found{};
  while ((found.handle = elf_nextscn(handle(), found.handle)) != nullptr) {
    if (gelf_getshdr(found.handle, &found.header) == nullptr) continue;
    const char* its_name = elf_strptr(handle(), names, found.header.sh_name);
    if (its_name != nullptr && its_name == name) return found;
  }
  return std::nullopt;
}

std::string_view ElfFile::contents(const Section& section) const {
  if (section.header.sh_type == SHT_NOBITS || section.header.sh_size > kLargestRead) return {};
  GElf_Chdr compression;
  if (gelf_getchdr(section.handle, &compression) != nullptr &&
      (compression.ch_size > kLargestRead || elf_compress(section.handle, 0, 0) < 0))
    return {};
  return view_of(elf_getdata(section.handle, nullptr));
}

// elf_getdata_rawchunk searches a list of all its earlier ranges, and a large program needs tens of thousands.
std::string_view ElfFile::bytes(FileOffset offset, std::uint64_t size) const {
  std::size_t file_bytes = fd_ >= 0 ? file_size(fd_) : 0;
  const char* image = fd_ >= 0 ? nullptr : elf_rawfile(handle(), &file_bytes);
  if (size > kLargestRead || offset > file_bytes || size > file_bytes - offset) return {};
  if (image != nullptr) return {image + offset, size};
  const auto [range, is_new] = ranges_read_.try_emplace({offset, size});
  if (is_new) range->second = read_at(fd_, offset, size);
  return range->second.size() == size ? range->second : std::string_view();
}

std::string_view ElfFile::mapped_bytes(ElfAddress address) const {
  std::size_t size = 0;
  const char* image = elf_rawfile(handle(), &size);
  const auto offset = to_offset(address);
  return image != nullptr && offset ? bytes_from({image, size}, *offset) : std::string_view();
}

Elf_Data* ElfFile::table_at(ElfAddress address, std::uint64_t size, Elf_Type type) const {
  const auto offset = to_offset(address);
  if (!offset || size == 0 || size > kLargestRead) return nullptr;
  return elf_getdata_rawchunk(handle(), static_cast<std::int64_t>(*offset), size, type);
}

std::uint64_t ElfFile::dynamic_value(std::int64_t tag) const {
  const GElf_Phdr* dynamic = segment(PT_DYNAMIC);
  if (dynamic == nullptr) return 0;
  Elf_Data* entries = table_at(dynamic->p_vaddr, dynamic->p_filesz, ELF_T_DYN);
  GElf_Dyn entry;
  for (int i = 0; gelf_getdyn(entries, i, &entry) != nullptr && entry.d_tag != DT_NULL; ++i)
    if (entry.d_tag == tag) return entry.d_un.d_val;
  return 0;
}

void ElfFile::release_pages() const {
  std::size_t size = 0;
  // Where libelf could not map the file it has read it into the heap, and madvise refuses the unaligned address.
  if (char* image = fd_ < 0 && !image_ ? elf_rawfile(handle(), &size) : nullptr) madvise(image, size, MADV_DONTNEED);
}

std::string ElfFile::build_id() const {
  for (const GElf_Phdr& notes : segments_) {
    if (notes.p_type != PT_NOTE || notes.p_filesz > kLargestNotes) continue;
    Elf_Data* data = elf_getdata_rawchunk(handle(), static_cast<std::int64_t>(notes.p_offset), notes.p_filesz,
                                          notes.p_align == 8 ? ELF_T_NHDR8 : ELF_T_NHDR);
    GElf_Nhdr note;
    std::size_t name = 0;
    std::size_t value = 0;
    for (std::size_t at = 0; data != nullptr && (at = gelf_getnote(data, at, &note, &name, &value)) != 0;) {
      if (note.n_type == NT_GNU_BUILD_ID && note.n_descsz <= kLongestBuildId &&
          view_of(data).substr(name, note.n_namesz) == std::string_view(ELF_NOTE_GNU, sizeof ELF_NOTE_GNU))
        return std::string(view_of(data).substr(value, note.n_descsz));
    }
  }
  return {};
}

std::optional<ElfAddress> ElfFile::to_address(FileOffset offset) const {
  for (const GElf_Phdr& load : segments_)
    if (load.p_type == PT_LOAD && offset - load.p_offset < load.p_filesz) return load.p_vaddr + offset - load.p_offset;
  return std::nullopt;
}

std::optional<FileOffset> ElfFile::to_offset(ElfAddress address) const {
  for (const GElf_Phdr& load : segments_)
    if (load.p_type == PT_LOAD && address - load.p_vaddr < load.p_filesz) return load.p_offset + address - load.p_vaddr;
  return std::nullopt;
}

}  // namespace skewless::elf
