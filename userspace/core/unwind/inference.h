// Rules for code that has no CFI, from its instructions: linkers' stubs, start files, musl, hand-written assembly.
//
// A guess at the frame's shape is followed along every path. It is kept only if nothing contradicts it, and something
// bears it out, such as a return with the stack as it was found. Other code is left to frame pointers.
#pragma once

#include <span>
#include <vector>

#include "core/unwind/frame_state.h"
#include "core/unwind/instruction.h"
#include "core/unwind/rule.h"

namespace skewless::unwind {

// `pieces` are sorted and apart. `entry` is the program's entry point. The rows are sorted, and say SKL_RULE_NO_INFO
// from the end of each piece. Time and memory are linear in the size of the code.
std::vector<Row> infer_rows(std::span<const Code> pieces, ElfAddress entry, const Machine& machine);

}  // namespace skewless::unwind
