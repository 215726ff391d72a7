#include "core/unwind/code_segments.h"

namespace skewless::unwind {

CodeSegments::CodeSegments(const elf::ElfFile& file) : file_(file) {
  const GElf_Ehdr& header = file.header();
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB ||
      (header.e_machine != EM_X86_64 && header.e_machine != EM_AARCH64))
    return;
  constexpr std::uint64_t kHighest = std::uint64_t{1} << 62;  // so that no sum wraps
  for (const GElf_Phdr& load : file.segments()) {
    if (load.p_type != PT_LOAD || (load.p_flags & PF_X) == 0 || load.p_filesz == 0) continue;
    if (load.p_vaddr > kHighest || load.p_offset > kHighest || load.p_filesz > kWidestSpan) continue;
    if (!segments_.empty()) {
      const CodeSegment& last = segments_.back();
      if (load.p_vaddr < last.end || load.p_offset < last.to_file(last.end) ||
          load.p_offset + load.p_filesz - segments_.front().offset > kWidestSpan)
        continue;
    }
    segments_.push_back({load.p_vaddr, load.p_vaddr + load.p_filesz, load.p_offset});
    if (segments_.size() == kMostSegments) return;
  }
}

Code CodeSegments::read(ElfAddress start, ElfAddress end) const {
  for (const CodeSegment& segment : segments_)
    if (segment.start <= start && start < end && end <= segment.end)
      return {start, file_.bytes(segment.to_file(start), end - start)};
  return {start, {}};
}

}  // namespace skewless::unwind
