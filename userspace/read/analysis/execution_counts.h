// How often each instruction of a function ran, estimated from where a timer found it.
#pragma once

#include <span>
#include <vector>

#include "core/unwind/instruction.h"

namespace skewless::analysis {

// What is known of one instruction: so many samples, where its count times `cost` are to be expected.
struct Evidence {
  double samples = 0;
  double cost = 1;  // in instructions; a call may stand for some of its callee's too
};

// For each instruction, in samples of one of ordinary cost.
std::vector<double> execution_counts(std::span<const unwind::Instruction> instructions,
                                     std::span<const Evidence> evidence);

}  // namespace skewless::analysis
