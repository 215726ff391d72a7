// Code that is returned to without having called anything, or that CFI cannot describe. It is known by its bytes.
#pragma once

#include <vector>

#include "core/unwind/frame_state.h"
#include "core/unwind/instruction.h"
#include "core/unwind/table_builder.h"

namespace skewless::unwind {

// Appends a patch for each that lies in `code`.
void find_trampolines(const Code& code, const Machine& machine, std::vector<Patch>& patches);

}  // namespace skewless::unwind
