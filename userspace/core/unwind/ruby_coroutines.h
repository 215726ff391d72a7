// CRuby's fibers and M:N threads on x86-64, whose stacks begin with a function that has no caller.
#pragma once

#include <vector>

#include "core/unwind/cfi_program.h"
#include "core/unwind/code_segments.h"
#include "core/unwind/table_builder.h"

namespace skewless::unwind {

// Whether code without CFI has coroutine_transfer.
bool switches_ruby_coroutines(const Code& gap);
// Appends a patch that makes each such function outermost. They are known by their use, since Ruby is often stripped.
void find_ruby_coroutine_bases(const CodeSegments& code, const Cfi& cfi, CfiProgram& program,
                               std::vector<Patch>& patches);

}  // namespace skewless::unwind
