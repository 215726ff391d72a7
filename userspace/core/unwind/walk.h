// The host side of the unwind step: walking a copy of a stack.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "abi/registers.h"
#include "abi/stack_end.h"
#include "abi/table.h"
#include "core/base/units.h"

namespace skewless::unwind {

// The number of the rule for a file offset, in a table laid out as abi/table.h says. 0 outside the table.
std::uint32_t find_rule_number(std::span<const std::uint32_t> words, FileOffset first, std::uint32_t blocks,
                               FileOffset offset);

// A copy of some of a thread's stack.
struct StackRange {
  Address start = 0;
  std::string_view bytes;
};

// The rule for an address, or nothing if it is not in executable memory.
using FindRule = std::function<std::optional<skl_rule>(Address)>;

// The same for a frame whose return address arm64 may have signed, which it then strips. Of the sizes that an address
// space can have there, it takes the widest that leads to executable memory.
std::optional<skl_rule> find_rule_of_signed(skl_frame& frame, const FindRule& find_rule);

// The process's executable memory, which shows whether code without unwind information has a frame.
struct CodeMemory {
  std::function<bool(Address)> holds;
  std::function<bool(Address, std::span<char> to)> read;  // false if it is gone
  std::function<Address(Address)> jit_callers{};          // needed only for code whose rule is SKL_RULE_JIT
};

// Walks up from `frame`, and appends each frame's lookup address (see skl_lookup_pc) to `frames`, which may hold those
// below it already. `sampled` is null unless `frame` is the sampled one. A read outside `stack` ends with
// SKL_END_UNREADABLE_STACK. `visited`, if given, gets the registers of each of those frames.
skl_stack_end walk(skl_frame frame, const skl_registers* sampled, std::span<const StackRange> stack,
                   const FindRule& find_rule, const CodeMemory& code, std::vector<Address>& frames,
                   std::vector<skl_frame>* visited = nullptr);

}  // namespace skewless::unwind
