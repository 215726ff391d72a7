// Boost.Context's assembly, which has no CFI: the base of a fiber's stack, and the switch from one stack to another.
#pragma once

#include <vector>

#include "core/unwind/frame_state.h"
#include "core/unwind/instruction.h"
#include "core/unwind/table_builder.h"

namespace skewless::unwind {

// Appends patches for what lies in `code`. It is known by its bytes, since it is often linked in and stripped.
void find_boost_context(const Code& code, const Machine& machine, std::vector<Patch>& patches);

}  // namespace skewless::unwind
