#include "tables/trampolines.h"

#include "abi/registers.h"

namespace skewless::tables {

std::uint32_t rule_without_file(const process::Process& process, const process::Mapping& mapping,
                                unwind::RuleSet& rules) {
  // sub $8,%rsp; call *%rcx; add $8,%rsp; ret. A build for CET puts endbr64 first.
  constexpr std::string_view kTrampoline = "\x48\x83\xec\x08\xff\xd1\x48\x83\xc4\x08\xc3";
  constexpr std::uint64_t kArenaBytes = 64 * kKiB;
  if (SKL_ARM64 || (mapping.end - mapping.start) % kArenaBytes != 0 ||
      process::read_memory(process.running_tid(), mapping.start, kTrampoline.size() + 4).find(kTrampoline) ==
          std::string::npos)
    return unwind::RuleSet::kNoInfo;
  return rules.number_of({.kind = SKL_RULE_SP, .ra_slot = -1, .cfa_offset = 16});
}

}  // namespace skewless::tables
