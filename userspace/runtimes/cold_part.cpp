#include "runtimes/cold_part.h"

#include <algorithm>
#include <set>

#include "elf/bytes.h"
#include "elf/find_symbol.h"

namespace skewless::runtimes {
namespace {

// Of the far branches, and of some bytes in other instructions that only look like one.
std::set<ElfAddress> branch_targets(std::string_view code, ElfAddress start, bool arm64) {
  std::set<ElfAddress> targets;
  for (std::size_t at = 0; at < code.size(); at += arm64 ? 4 : 1) {
    const auto word = elf::load<std::uint32_t>(code, at);
    if (arm64) {
      if (word >> 26 == 5)
        targets.insert(start + at + static_cast<ElfAddress>(static_cast<std::int32_t>(word << 6) >> 4));
    } else if ((word & 0xff) == 0xe9 || (word & 0xf0ff) == 0x800f) {
      const std::size_t end = at + ((word & 0xff) == 0xe9 ? 5 : 6);
      targets.insert(start + end + static_cast<ElfAddress>(elf::load<std::int32_t>(code, end - 4)));
    }
  }
  return targets;
}

}  // namespace

unwind::FunctionRange find_cold_part(const elf::ElfFile& file, unwind::FunctionRange function) {
  const std::string_view code = elf::bytes_at(file, function.start, std::min(function.end - function.start, kMiB));
  std::set<ElfAddress> targets = branch_targets(code, function.start, file.header().e_machine == EM_AARCH64);
  std::erase_if(targets, [&](ElfAddress target) {
    return (target >= function.start && target < function.end) || !file.to_offset(target);
  });
  // A tail call leads to one place, and so does chance.
  std::ptrdiff_t most = 2;
  unwind::FunctionRange best{};
  if (std::ssize(targets) <= most) return best;
  for (const unwind::FunctionRange& other : unwind::function_ranges(file)) {
    const std::ptrdiff_t places = std::distance(targets.lower_bound(other.start), targets.lower_bound(other.end));
    if (places <= most) continue;
    most = places;
    best = other;
  }
  return best;
}

}  // namespace skewless::runtimes
