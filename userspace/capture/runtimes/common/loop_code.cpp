#include "capture/runtimes/common/loop_code.h"

#include <algorithm>
#include <set>

#include "core/elf/bytes.h"
#include "core/elf/find_symbol.h"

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

// It must hold at least `least` of them.
unwind::FunctionRange function_with_most(const elf::ElfFile& file, const std::set<ElfAddress>& addresses,
                                         std::ptrdiff_t least) {
  unwind::FunctionRange best{};
  if (std::ssize(addresses) < least) return best;
  for (const unwind::FunctionRange& function : unwind::function_ranges(file)) {
    const std::ptrdiff_t count =
        std::distance(addresses.lower_bound(function.start), addresses.lower_bound(function.end));
    if (count < least) continue;
    least = count + 1;
    best = function;
  }
  return best;
}

}  // namespace

unwind::FunctionRange find_threaded_loop(const elf::ElfFile& file) {
  constexpr std::ptrdiff_t kFewestInstructions = 100;
  std::set<ElfAddress> pointers;
  for (const char* name : {".rela.dyn", ".data.rel.ro"}) {
    const GElf_Shdr section = file.section(name).value_or(elf::ElfFile::Section{}).header;
    const std::string_view words = file.bytes(section.sh_offset, std::min(section.sh_size, 4 * kMiB));
    for (std::size_t at = 0; at < words.size(); at += sizeof(ElfAddress))
      pointers.insert(elf::load<ElfAddress>(words, at));
  }
  return function_with_most(file, pointers, kFewestInstructions);
}

unwind::FunctionRange find_cold_part(const elf::ElfFile& file, unwind::FunctionRange function) {
  const std::string_view code = elf::bytes_at(file, function.start, std::min(function.end - function.start, kMiB));
  std::set<ElfAddress> targets = branch_targets(code, function.start, file.header().e_machine == EM_AARCH64);
  std::erase_if(targets, [&](ElfAddress target) {
    return (target >= function.start && target < function.end) || !file.to_offset(target);
  });
  // A tail call leads to one place, and so does chance.
  return function_with_most(file, targets, 3);
}

}  // namespace skewless::runtimes
