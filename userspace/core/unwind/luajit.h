// LuaJIT on x86-64: the ways between its interpreter and its traces, and the memory that holds the traces.
#pragma once

#include <string_view>
#include <vector>

#include "core/unwind/instruction.h"
#include "core/unwind/rule.h"

namespace skewless::unwind {

// Appends patches if `function` is the interpreter, whose one rule does not hold on those ways.
void find_luajit_transitions(const Code& function, std::vector<Patch>& patches);

inline constexpr std::size_t kLuajitHeaderBytes = 32;
// Of a mapping of `size` bytes that begins with `header`.
bool holds_luajit_traces(std::string_view header, std::uint64_t size);
skl_rule luajit_trace_rule();

}  // namespace skewless::unwind
