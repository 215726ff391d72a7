#include "core/tables/trampolines.h"

#include "abi/registers.h"
#include "core/base/strings.h"
#include "core/unwind/luajit.h"
#include "core/unwind/rule.h"

namespace skewless::tables {
namespace {

// The emulator is the lowest file in its process. Its compiled code is anonymous only where it keeps frame pointers.
bool runs_erlang(const process::Process& process) {
  for (const auto& [start, mapping] : process.memory.current())
    if (mapping.backing->inode != 0) return base_name(mapping.backing->path).starts_with("beam.");
  return false;
}

// For memory that can no longer be read: LuaJIT frees its traces all at once, and uses their addresses again.
bool runs_luajit(const process::Process& process, const TableStore& tables) {
  constexpr std::size_t kMostMappings = 1024;
  std::size_t seen = 0;
  for (const auto& [start, mapping] : process.memory.current()) {
    if (contains(base_name(mapping.backing->path), "luajit") ||
        tables.rule(mapping.backing->rule_without_file).kind == SKL_RULE_LUAJIT)
      return true;
    if (++seen == kMostMappings) break;
  }
  return false;
}

}  // namespace

std::uint32_t rule_without_file(const process::Process& process, const process::Mapping& mapping, TableStore& tables) {
  // sub $8,%rsp; call *%rcx; add $8,%rsp; ret. A build for CET puts endbr64 first.
  constexpr std::string_view kTrampoline = "\x48\x83\xec\x08\xff\xd1\x48\x83\xc4\x08\xc3";
  constexpr std::uint64_t kArenaBytes = 64 * kKiB;
  if (SKL_ARM64) return unwind::RuleSet::kNoInfo;
  if (runs_erlang(process))
    return tables.lasting_number_of(unwind::make_rule(SKL_RULE_OTHER_STACK, 16, {.ra = -8, .fp = -16}));
  const std::uint64_t size = mapping.end - mapping.start;
  const std::string header = process::read_memory(process.running_tid(), mapping.start, unwind::kLuajitHeaderBytes);
  if (unwind::holds_luajit_traces(header, size) ||
      (header.empty() && size % kArenaBytes == 0 && runs_luajit(process, tables)))
    return tables.lasting_number_of(unwind::luajit_trace_rule());
  if (size % kArenaBytes != 0 || header.find(kTrampoline) > 4) return unwind::RuleSet::kNoInfo;
  return tables.lasting_number_of({.kind = SKL_RULE_SP, .ra_slot = -1, .cfa_offset = 16});
}

}  // namespace skewless::tables
