#include "unwind/table.h"

#include <algorithm>

#include "skewless/stats.h"
#include "unwind/cfi_program.h"
#include "unwind/rule.h"

namespace skewless::unwind {

Table compile(const elf::ElfFile& file, RuleSet& rules) {
  SKEWLESS_STATS("compile an unwind table");
  const CodeSegments code(file);
  if (code.all().empty()) return {};
  const Cfi cfi(file);
  CfiProgram program(cfi, file.header().e_machine == EM_AARCH64 ? kArm64 : kX86);
  TableBuilder table(code, rules, (cfi.eh_frame.size() + cfi.debug_frame.size()) / 2);

  const auto add_gap = [&](ElfAddress start, ElfAddress end) {
    constexpr std::uint64_t kEntryBytes = 80;
    table.add(start, make_rule(SKL_RULE_NO_INFO));
    const ElfAddress entry = file.header().e_entry;
    if (entry == 0 || entry < start || entry >= end) return;
    table.add(entry, make_rule(SKL_RULE_END));
    table.add(std::min(end, entry + kEntryBytes), make_rule(SKL_RULE_NO_INFO));
  };
  auto fde = cfi.fdes.begin();
  for (const CodeSegment& segment : code.all()) {
    ElfAddress covered = segment.start;
    for (; fde != cfi.fdes.end() && fde->start < segment.end; ++fde) {
      add_gap(covered, fde->start);
      program.add_rows(*fde, table);
      covered = fde->end();
    }
    add_gap(covered, segment.end);
    table.add(segment.end, make_rule(SKL_RULE_NO_INFO));
  }
  return table.finish();
}

}  // namespace skewless::unwind
