// Correcting a function's rules by following its instructions. x86-64 only.
//
// Hand-written assembly often has CFI that says less than it does: a push with no directive, a local subroutine, or one
// rule for all of an interpreter. A rule is replaced only where the code proves another: every path agrees on it, and
// some path returns with the stack as it was found.
#pragma once

#include <span>
#include <vector>

#include "core/unwind/instruction.h"
#include "core/unwind/rule.h"

namespace skewless::unwind {

// A compiler gives one rule to a function's cold part too, but that is smaller.
inline constexpr std::uint64_t kSmallestInterpreter = 8 * kKiB;
bool is_interpreter(std::span<const Row> rows, std::uint64_t function_bytes);

// Decoding costs far more than reading CFI, so it is kept for functions that do not look like a compiler's.
// `rows` are a function's, from its first byte. First ask the rows, and then the bytes.
bool rows_are_suspect(std::span<const Row> rows, std::uint64_t function_bytes);
bool code_is_suspect(std::span<const Row> rows, const Code& function);

// The function's rows, corrected. Time and memory are linear in its size.
std::vector<Row> repair_rows(std::span<const Row> rows, const Code& function);

}  // namespace skewless::unwind
