// Machine code as text, by Capstone.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/units.h"

namespace skewless::symbols {

struct Instruction {
  ElfAddress address = 0;
  std::uint32_t size = 0;
  std::string text;                  // in AT&T syntax on x86, as perf and objdump give it
  std::optional<ElfAddress> target;  // of a direct call or jump
};

// They cover all of `code`: bytes that Capstone does not know become ".byte". `machine` is an ELF file's.
// Throws if Capstone is not installed, or does not know the machine.
std::vector<Instruction> disassemble(std::string_view code, ElfAddress address, unsigned machine);

}  // namespace skewless::symbols
