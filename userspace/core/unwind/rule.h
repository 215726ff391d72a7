// Packing an unwind rule into its eight bytes.
#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <vector>

#include "abi/table.h"
#include "core/base/units.h"

namespace skewless::unwind {

// Where a frame keeps its caller's registers, in bytes from the CFA. 0: not saved.
struct SavedAt {
  std::int64_t ra = 0;
  std::int64_t fp = 0;
  std::int64_t bx = 0;

  bool operator==(const SavedAt&) const = default;
};

// A rule, and the address from which it holds.
struct Row {
  ElfAddress start;
  skl_rule rule;
};

// A rule that holds for [start, end), whatever the rows say.
struct Patch {
  ElfAddress start;
  ElfAddress end;
  skl_rule rule;
};

inline std::uint64_t bits_of(skl_rule rule) { return std::bit_cast<std::uint64_t>(rule); }

// Adds nothing if the last row has that rule already.
inline void append_row(std::vector<Row>& rows, ElfAddress start, skl_rule rule) {
  if (rows.empty() || bits_of(rows.back().rule) != bits_of(rule)) rows.push_back({start, rule});
}

inline std::optional<skl_rule> pack_rule(skl_rule_kind kind, std::int64_t cfa_offset, SavedAt saved) {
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
  return std::nullopt;
}

// SKL_RULE_UNSUPPORTED if the numbers do not fit.
inline skl_rule make_rule(skl_rule_kind kind, std::int64_t cfa_offset = 0, SavedAt saved = {}) {
  constexpr skl_rule kUnsupported{.kind = SKL_RULE_UNSUPPORTED};
  if (const auto rule = pack_rule(kind, cfa_offset, saved)) return *rule;
  const auto is_sane = [](std::int64_t bytes) { return bytes == static_cast<std::int32_t>(bytes); };
  if ((kind != SKL_RULE_SP && kind != SKL_RULE_FP) || !is_sane(cfa_offset) || !is_sane(saved.ra) || !is_sane(saved.fp))
    return kUnsupported;
  const auto from_bottom = [&](std::int64_t at) { return at == 0 ? 0 : at + cfa_offset + SKL_WIDE_SLOT_BIAS; };
  return pack_rule(kind == SKL_RULE_SP ? SKL_RULE_WIDE_SP : SKL_RULE_WIDE_FP, cfa_offset,
                   {from_bottom(saved.ra), from_bottom(saved.fp)})
      .value_or(kUnsupported);
}

// For the kinds that load a pointer, which lies `depth` bytes below the CFA.
inline skl_rule make_deref_rule(skl_rule_kind kind, std::int64_t offset, std::int64_t depth, SavedAt saved) {
  if (saved.ra != -8) return make_rule(SKL_RULE_UNSUPPORTED);
  saved.ra = depth;
  return make_rule(kind, offset, saved);
}

}  // namespace skewless::unwind
