// The parts of a file that are loaded as code.
#pragma once

#include <vector>

#include "core/elf/elf_file.h"
#include "core/unwind/instruction.h"

namespace skewless::unwind {

struct CodeSegment {
  ElfAddress start;
  ElfAddress end;
  FileOffset offset;

  FileOffset to_file(ElfAddress address) const { return offset + (address - start); }
};

// Empty unless the file is for x86-64 or arm64. Addresses and offsets both rise; a segment that breaks this, or lies
// past a limit, is left out.
class CodeSegments {
 public:
  static constexpr std::uint64_t kWidestSpan = 2 * kGiB;  // of the file, from the first byte of code to the last
  static constexpr std::size_t kMostSegments = 64;

  explicit CodeSegments(const elf::ElfFile& file);

  const std::vector<CodeSegment>& all() const { return segments_; }
  // The bytes of the file; none unless they are all there, in one segment.
  Code read(ElfAddress start, ElfAddress end) const;
  bool holds(ElfAddress start, std::uint64_t size) const {
    for (const CodeSegment& segment : segments_)
      if (start >= segment.start && start < segment.end) return size <= segment.end - start;
    return false;
  }

 private:
  const elf::ElfFile& file_;
  std::vector<CodeSegment> segments_;
};

}  // namespace skewless::unwind
