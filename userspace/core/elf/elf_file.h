// An ELF file that some user controls: its segments, sections and build id.
#pragma once

#include <gelf.h>

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/units.h"

namespace skewless::elf {

// For one thread at a time.
class ElfFile {
 public:
  // No section or range larger than this is read.
  static constexpr std::uint64_t kLargestRead = kGiB;

  // Nothing if it is not an ELF file. The descriptor stays the caller's, and must outlive the result. It reads with
  // pread, so a file that shrinks gives short data and no SIGBUS.
  static std::optional<ElfFile> open(int fd);
  // Touches only the pages that are used, but a file that shrinks raises SIGBUS: only for a process that may die.
  static std::optional<ElfFile> map(int fd);
  static std::optional<ElfFile> from_memory(std::string image);

  Elf* handle() const { return elf_.get(); }
  const GElf_Ehdr& header() const { return header_; }
  const std::vector<GElf_Phdr>& segments() const { return segments_; }
  const GElf_Phdr* segment(std::uint32_t type) const;

  struct Section {
    Elf_Scn* handle;
    GElf_Shdr header;
  };
  std::optional<Section> section(std::string_view name) const;
  // Decompressed if need be; empty if absent, too large or damaged. Lives as long as this object.
  std::string_view contents(const Section& section) const;
  // Bytes of the file, likewise.
  std::string_view bytes(FileOffset offset, std::uint64_t size) const;
  // The file from `address` on, at no cost. Only for one from map() or from_memory(): any other is read whole.
  std::string_view mapped_bytes(ElfAddress address) const;
  // The array of `type` that is loaded at `address`, for libelf's gelf_get functions; or null.
  Elf_Data* table_at(ElfAddress address, std::uint64_t size, Elf_Type type) const;
  // A value from the dynamic segment, or 0.
  std::uint64_t dynamic_value(std::int64_t tag) const;

  // Lets the kernel take back the pages of a mapped file. Views into it stay valid.
  void release_pages() const;

  // Raw bytes; empty if it has none.
  std::string build_id() const;

  std::optional<ElfAddress> to_address(FileOffset offset) const;
  std::optional<FileOffset> to_offset(ElfAddress address) const;

 private:
  static std::optional<ElfFile> adopt(Elf* elf, int fd, std::unique_ptr<std::string> image);

  std::unique_ptr<std::string> image_;
  std::unique_ptr<Elf, int (*)(Elf*)> elf_{nullptr, elf_end};
  int fd_ = -1;  // if it is read with pread
  mutable std::map<std::pair<FileOffset, std::uint64_t>, std::string> ranges_read_;
  GElf_Ehdr header_{};
  std::vector<GElf_Phdr> segments_;
};

std::string_view view_of(const Elf_Data* data);

// The string at `offset` in a string table; empty if that lies outside.
std::string_view string_at(std::string_view table, std::uint64_t offset);

}  // namespace skewless::elf
