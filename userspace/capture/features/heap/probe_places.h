// The instructions of a function at which a probe is cheap, and those at which it ends.
#pragma once

#include <optional>
#include <vector>

#include "core/unwind/cfi.h"

namespace skewless::capture {

struct ProbePlace {
  ElfAddress address = 0;
  bool is_stepped = true;  // the kernel cannot emulate the instruction, which costs a second trap
};

// The function's first instruction, or a later one that is emulated and sees the same stack and `arguments`. Those have
// a bit for each register, by DWARF's numbers for x86-64. A probe that awaits no return can do with another stack.
ProbePlace place_at_entry(const elf::ElfFile& file, unwind::FunctionRange function, std::uint16_t arguments,
                          bool may_move_stack = false);

// A Go function begins again once its stack has grown or it was asked to yield, so an earlier probe may be hit twice.
unwind::FunctionRange after_go_stack_check(const elf::ElfFile& file, unwind::FunctionRange function);

// All that runs in a call of a function, but for what it calls: its own code, and whatever it jumps to.
struct FunctionReach {
  std::vector<unwind::FunctionRange> code;
  std::vector<ElfAddress> returns;
};
// `functions` are the file's, from its CFI.
FunctionReach reach_of(const elf::ElfFile& file, const std::vector<unwind::FunctionRange>& functions,
                       unwind::FunctionRange function);

// The global variable that a function's last atomic addition goes to, on x86-64. Otherwise 0.
ElfAddress last_counter_in(const elf::ElfFile& file, unwind::FunctionRange function);

}  // namespace skewless::capture
