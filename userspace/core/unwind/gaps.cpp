#include "core/unwind/gaps.h"

#include <algorithm>

namespace skewless::unwind {
namespace {

// An executable segment may hold data too. Sections tell the two apart, where there are any.
std::vector<FunctionRange> ranges_of_code(const elf::ElfFile& file, const CodeSegments& code) {
  std::vector<FunctionRange> ranges;
  GElf_Shdr header;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(file.handle(), section)) != nullptr;) {
    if (gelf_getshdr(section, &header) == nullptr || (header.sh_flags & SHF_EXECINSTR) == 0) continue;
    if (code.holds(header.sh_addr, header.sh_size) && (ranges.empty() || header.sh_addr >= ranges.back().end))
      ranges.push_back({header.sh_addr, header.sh_addr + header.sh_size});
  }
  if (ranges.empty())
    for (const CodeSegment& segment : code.all()) ranges.push_back({segment.start, segment.end});
  return ranges;
}

bool could_be_padding(ElfAddress start, ElfAddress end) {
  return end - start < 8 || (end - start < 16 && end % 16 == 0);
}

}  // namespace

std::vector<Code> read_gaps(const elf::ElfFile& file, const CodeSegments& code, std::span<const Fde> fdes,
                            FunctionRange described) {
  std::vector<FunctionRange> gaps;
  const auto add = [&](ElfAddress start, ElfAddress end) {
    if (start < std::min(end, described.start)) gaps.push_back({start, std::min(end, described.start)});
    if (std::max(start, described.end) < end) gaps.push_back({std::max(start, described.end), end});
  };
  auto fde = fdes.begin();
  ElfAddress covered = 0;
  for (const FunctionRange& range : ranges_of_code(file, code)) {
    covered = std::max(covered, range.start);
    for (; fde != fdes.end() && fde->start < range.end; ++fde) {
      if (covered < fde->start && !could_be_padding(covered, fde->start)) add(covered, fde->start);
      covered = std::max(covered, fde->end());
    }
    add(covered, range.end);
  }

  // Padding to 32 or 64 bytes can make gaps by the thousand. Where there are too many, the smallest go.
  const auto size_of = [](const FunctionRange& gap) { return gap.end - gap.start; };
  std::ranges::sort(gaps, {}, size_of);
  std::vector<Code> pieces;
  std::uint64_t bytes = 0;
  for (const FunctionRange& gap : std::span(gaps).last(std::min(gaps.size(), kMostGaps))) {
    if (size_of(gap) > kMostGapBytes || (bytes += size_of(gap)) > kMostBytesInAllGaps) break;
    pieces.push_back(code.read(gap.start, gap.end));
  }
  std::ranges::sort(pieces, {}, &Code::start);
  return pieces;
}

}  // namespace skewless::unwind
