// Packing an unwind rule into its eight bytes.
#pragma once

#include <bit>
#include <cstdint>

#include "abi/table.h"
#include "base/units.h"

namespace skewless::unwind {

// Where a frame keeps its caller's registers, in bytes from the CFA. 0: not saved.
struct SavedAt {
  std::int64_t ra = 0;
  std::int64_t fp = 0;
  std::int64_t bx = 0;
};

// A rule, and the address from which it holds.
struct Row {
  ElfAddress start;
  skl_rule rule;
};

inline std::uint64_t bits_of(skl_rule rule) { return std::bit_cast<std::uint64_t>(rule); }

// SKL_RULE_UNSUPPORTED if a number does not fit.
inline skl_rule make_rule(skl_rule_kind kind, std::int64_t cfa_offset = 0, SavedAt saved = {}) {
  skl_rule rule{};
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wconversion"  // truncation is found by reading back
  rule.kind = kind;
  rule.cfa_offset = cfa_offset;
  rule.ra_slot = saved.ra / 8;
  rule.fp_slot = saved.fp / 8;
  rule.bx_slot = saved.bx / 8;
#pragma GCC diagnostic pop
  // Only the dynamic linker's resolver needs rbx back, so a frame that keeps it out of reach is still worth a rule.
  if (rule.bx_slot * 8 != saved.bx) rule.bx_slot = 0;
  if (rule.cfa_offset == cfa_offset && rule.ra_slot * 8 == saved.ra && rule.fp_slot * 8 == saved.fp) return rule;
  return {.kind = SKL_RULE_UNSUPPORTED};
}

}  // namespace skewless::unwind
