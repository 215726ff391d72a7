// Laying rows out as a table.
#pragma once

#include <array>

#include "core/unwind/code_segments.h"
#include "core/unwind/table.h"

namespace skewless::unwind {

class TableBuilder {
 public:
  // There is at least one segment. Room for `likely_rows` is reserved, and costs nothing until it is used.
  TableBuilder(const CodeSegments& code, RuleSet& rules, std::vector<Patch> patches, std::size_t likely_rows);

  // The rule holds from `address` to the next row. Addresses lie in a segment or at its end, and never fall; a row
  // replaces one at the same address.
  void add(ElfAddress address, skl_rule rule);
  Table finish();

 private:
  struct KnownRule {
    std::uint64_t bits = 0;
    std::uint32_t number = RuleSet::kNoInfo;
  };
  static constexpr unsigned kKnownRuleBits = 11;

  void place(ElfAddress address, skl_rule rule);
  std::uint32_t number_of(skl_rule rule);
  void write_pending_row();

  const CodeSegments& code_;
  RuleSet& rules_;
  std::vector<Patch> patches_;  // those still to come, the next one last
  skl_rule latest_rule_{};
  Table table_;
  std::size_t segment_ = 0;
  std::uint32_t indexed_blocks_ = 0;
  std::uint64_t pending_position_ = 0;  // bytes from the start of block 0
  std::uint32_t pending_rule_ = RuleSet::kNoInfo;
  std::uint32_t written_rule_ = UINT32_MAX;
  std::array<KnownRule, 1U << kKnownRuleBits> known_rules_;  // spares the rule set's lock
};

}  // namespace skewless::unwind
