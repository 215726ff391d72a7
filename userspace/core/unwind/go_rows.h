// Rules for Go's code, from the stack depths that its runtime keeps for every instruction.
#pragma once

#include <vector>

#include "core/unwind/cfi.h"
#include "core/unwind/code_segments.h"
#include "core/unwind/frame_state.h"
#include "core/unwind/rule.h"

namespace skewless::unwind {

struct GoRows {
  FunctionRange range{};  // empty if the file has no Go code
  std::vector<Row> rows;  // sorted, inside the range; the last is at its end and says SKL_RULE_NO_INFO
  std::vector<Patch> patches;
};

GoRows go_rows(const elf::ElfFile& file, const CodeSegments& code, const Machine& machine);

}  // namespace skewless::unwind
