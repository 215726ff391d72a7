// Rules for particular code that its CFI, if it has any, does not describe. Each function appends its patches.
#pragma once

#include <span>
#include <vector>

#include "core/unwind/cfi_program.h"
#include "core/unwind/code_segments.h"

namespace skewless::unwind {

// Code that is returned to without having called anything, or that CFI cannot describe. It is known by its bytes.
void find_trampolines(const Code& code, const Machine& machine, std::vector<Patch>& patches);

// Boost.Context's assembly, which has no CFI: the base of a fiber's stack, and the switch from one stack to another.
// It is known by its bytes, since it is often linked in and stripped.
void find_boost_context(const Code& code, const Machine& machine, std::vector<Patch>& patches);

// The stacks of CRuby's fibers and M:N threads on x86-64 begin with a function that has no caller. If `gaps` have
// coroutine_transfer, each such is made outermost. They are known by their use, since Ruby is often stripped.
void find_ruby_coroutine_bases(const CodeSegments& code, std::span<const Code> gaps, const Cfi& cfi,
                               CfiProgram& program, std::vector<Patch>& patches);

// A function in which Go's runtime moves from a goroutine's stack to the thread's own.
struct GoStackSwitch {
  std::string_view name;
  Code code;
  std::int64_t frame_bytes;  // with the return address
};
// Before Go 1.17, no flag marks them.
bool is_known_go_switch(std::string_view name);
// For the instructions at which the stack depths do not hold.
void patch_go_switches(std::span<const GoStackSwitch> functions, const Machine& machine, std::vector<Patch>& patches);

}  // namespace skewless::unwind
