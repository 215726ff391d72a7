// How one build of V8 lays out its objects.
#pragma once

#include "capture/runtimes/common/host_reader.h"
#include "core/elf/elf_file.h"

// The reader needs its host's functions declared.
#include "runtimes/v8.h"

namespace skewless::runtimes::v8 {

// Offsets are named as in v8_layout. These are the ones that only the collector needs.
struct Build {
  v8_layout layout{};
  std::uint16_t instructions_type = 0;  // of the object that holds compiled code
  std::uint16_t shared_wrapper_type = 0;
  std::uint8_t instructions_data = 0;
  std::uint8_t instructions_code = 0;  // 0 if that object is the Code itself
  std::uint8_t code_positions = 0, code_flags = 0, code_size = 0;
  std::uint8_t kind_mask = 0, baseline_kind = 0;  // Maglev's follows it, and then other optimized kinds
  std::uint8_t script_source = 0, script_first_line = 0;
  // Indices in a Code's deoptimization data.
  std::uint8_t literals_index = 0, shared_index = 0, inlinings_index = 0;
  bool positions_have_two_flags = false;
  bool reads_call_sites = false;  // of Maglev's code
  bool is_untested = false;       // what its constants leave out is taken from an earlier version

  std::string bytecode_sizes{};     // of each, for operands of 1, 2 and 4 bytes. Empty if the file does not say.
  ElfAddress builtins_pointer = 0;  // the variable that holds the address of the builtins' code, or 0
};

// Node's major version, or "with V8 14.9" for a V8 that we do not know.
std::string version_name(const elf::ElfFile& file);

// Nothing unless we can read this build.
std::optional<Build> read_build(const elf::ElfFile& file);

}  // namespace skewless::runtimes::v8
