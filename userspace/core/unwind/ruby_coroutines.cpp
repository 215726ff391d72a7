#include <algorithm>

#include "core/elf/bytes.h"
#include "core/unwind/patches.h"

namespace skewless::unwind {
namespace {

// It takes stack space, and never gives it back.
bool never_returns(std::span<const Row> rows) {
  const auto is_entry = [](const Row& row) { return row.rule.kind == SKL_RULE_SP && row.rule.cfa_offset == 8; };
  return rows.size() > 1 && is_entry(rows.front()) && std::ranges::none_of(rows.subspan(1), is_entry);
}

bool switches_ruby_coroutines(const Code& gap) {
  // mov %rsp, (%rdi); mov (%rsi), %rsp
  return gap.bytes.find("\x48\x89\x27\x48\x8b\x26") != std::string_view::npos;
}

}  // namespace

// coroutine_initialize aligns the top of a new stack, and stores the function's address there. So it is one that never
// returns, and whose address is taken near an `and $-16`.
void find_ruby_coroutine_bases(const CodeSegments& code, std::span<const Code> gaps, const Cfi& cfi,
                               CfiProgram& program, std::vector<Patch>& patches) {
  if (std::ranges::none_of(gaps, switches_ruby_coroutines)) return;
  constexpr std::size_t kNear = 128, kLeaBytes = 7, kMostAlignments = 4096;
  const CodeSegment& segment = code.all().front();
  const Code text = code.read(segment.start, std::min(segment.end, segment.start + 16 * kMiB));
  const auto word_at = [&](std::size_t at) { return elf::load<std::uint32_t>(text.bytes, at); };
  std::size_t alignments = 0;
  for (std::size_t last = text.bytes.find('\xf0', kNear);
       last != std::string_view::npos && alignments < kMostAlignments; last = text.bytes.find('\xf0', last + 1)) {
    if ((word_at(last - 3) & 0xf8fffe) != 0xe08348) continue;
    ++alignments;
    for (std::size_t at = last - kNear; at < last + kNear; ++at) {
      if ((word_at(at) & 0xc7fffb) != 0x058d48) continue;  // lea N(%rip)
      const ElfAddress target =
          text.start + at + kLeaBytes + static_cast<ElfAddress>(elf::load<std::int32_t>(text.bytes, at + 3));
      const auto fde = std::ranges::lower_bound(cfi.fdes, target, {}, &Fde::start);
      if (fde != cfi.fdes.end() && fde->start == target && never_returns(program.rows_of(*fde)))
        patches.push_back({fde->start, fde->end(), make_rule(SKL_RULE_END)});
    }
  }
}

}  // namespace skewless::unwind
