// The entries of a file's .eh_frame and .debug_frame.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "core/elf/elf_file.h"

namespace skewless::unwind {

// What the functions of one compiler have in common.
struct Cie {
  std::uint64_t code_alignment = 0;
  std::int64_t data_alignment = 0;
  std::uint64_t return_register = 0;
  std::string_view instructions;
  std::uint8_t pointer_encoding = 0;
  bool has_augmentation_data = false;
  bool is_signal_frame = false;
  bool in_debug_frame = false;
};

// One function.
struct Fde {
  ElfAddress start;
  std::uint32_t size;
  std::uint32_t cie;  // index in Cfi::cies
  std::uint32_t instructions_at;
  std::uint32_t instructions_size;

  ElfAddress end() const { return start + size; }
};

// Damaged entries are left out. Holds views into the file, which must outlive it.
struct Cfi {
  static constexpr std::size_t kMostFdes = std::size_t{1} << 23;
  static constexpr std::size_t kMostCies = std::size_t{1} << 18;  // .debug_frame has one for each object file
  static constexpr std::size_t kLongestCie = 1024;

  explicit Cfi(const elf::ElfFile& file);

  std::string_view instructions(const Fde& fde) const {
    return (cies[fde.cie].in_debug_frame ? debug_frame : eh_frame).substr(fde.instructions_at, fde.instructions_size);
  }

  std::string_view eh_frame;
  std::string_view debug_frame;
  std::vector<Cie> cies;
  std::vector<Fde> fdes;  // sorted, apart from one another, and each inside an executable segment
};

struct FunctionRange {
  ElfAddress start;
  ElfAddress end;
};

// From the file's CFI: sorted, and apart from one another.
std::vector<FunctionRange> function_ranges(const elf::ElfFile& file);

}  // namespace skewless::unwind
