#include "core/unwind/go_rows.h"

#include <algorithm>

#include "core/base/strings.h"
#include "core/elf/gopclntab.h"
#include "core/unwind/gaps.h"
#include "core/unwind/inference.h"
#include "core/unwind/patches.h"
#include "core/unwind/table.h"

namespace skewless::unwind {
namespace {

using elf::GoTable;

skl_rule go_rule(std::int64_t delta, const Machine& machine) {
  // On arm64 the link register lies at the bottom of the frame. The frame pointer lies below that, where the next
  // signal may write over it.
  if (machine.is_arm64) return make_rule(SKL_RULE_SP, delta, {.ra = -delta});
  return make_rule(SKL_RULE_SP, delta + 8, {.ra = -8, .fp = delta > 0 ? -16 : 0});
}

// Go gives a function in assembly this suffix where it also has a wrapper.
std::string_view plain_name(std::string_view name) { return without_suffix(name, ".abi0"); }

bool is_outermost(const GoTable::Function& function) {
  const std::string_view name = plain_name(function.name);
  // The runtime's own tracebacks stop at its signal handler, but ours can go on.
  if (name == "runtime.sigtramp") return false;
  if (name.starts_with("_rt0_")) return true;
  // These lack the flag, the first three only before Go 1.17.
  for (const std::string_view base : {"runtime.goexit", "runtime.mstart", "runtime.rt0_go", "runtime.clone"})
    if (name == base) return true;
  return (function.flags & GoTable::kTopFrame) != 0;
}

}  // namespace

GoRows go_rows(const elf::ElfFile& file, const CodeSegments& code, const Machine& machine) {
  const std::optional<GoTable> table = GoTable::find(file);
  if (!table || table->size() == 0) return {};
  GoRows go{.range = {table->function(0).entry, table->function(table->size() - 1).end}};
  if (!code.holds(go.range.start, go.range.end - go.range.start)) return {};

  std::uint64_t bytes_left = kMostGapBytes;
  const auto read = [&](const GoTable::Function& function) {
    const std::uint64_t cost = std::max(function.end - function.entry, kMostGapBytes / kMostGaps);
    if (cost > bytes_left) return Code{function.entry, {}};
    bytes_left -= cost;
    return code.read(function.entry, function.end);
  };
  std::vector<GoStackSwitch> switches;
  ElfAddress covered = go.range.start;
  std::size_t runs_seen = 0;
  for (std::size_t i = 0; i < table->size() && runs_seen < kMostRows / 2; ++i) {
    const GoTable::Function function = table->function(i);
    if (function.entry < covered || function.end <= function.entry || function.end > go.range.end) continue;
    covered = function.end;
    if (is_outermost(function)) {
      go.rows.push_back({function.entry, make_rule(SKL_RULE_END)});
      go.rows.push_back({function.end, make_rule(SKL_RULE_NO_INFO)});
      continue;
    }
    ElfAddress described = function.entry;
    const std::vector<GoTable::Run> runs = table->sp_deltas(function);
    for (const GoTable::Run& run : runs) {
      ++runs_seen;
      if (run.start < described || run.end <= run.start || run.start >= function.end) continue;
      go.rows.push_back({run.start, go_rule(run.value, machine)});
      described = std::min(run.end, function.end);
    }
    go.rows.push_back({described, make_rule(SKL_RULE_NO_INFO)});

    if (described == function.entry) {
      // C code that Go's own linker has taken in. It drops the CFI.
      const Code bytes = read(function);
      for (const Row& row : infer_rows({&bytes, 1}, 0, machine)) go.rows.push_back(row);
    } else if ((function.flags & GoTable::kWritesSp) != 0 || is_known_go_switch(plain_name(function.name))) {
      const std::int64_t deepest = std::ranges::max(runs, {}, &GoTable::Run::value).value;
      switches.push_back({plain_name(function.name), read(function), deepest + 8});
    } else if (function.name.starts_with("runtime.sigreturn")) {
      find_trampolines(read(function), machine, go.patches);
    }
  }
  go.rows.push_back({go.range.end, make_rule(SKL_RULE_NO_INFO)});
  patch_go_switches(switches, machine, go.patches);
  return go;
}

}  // namespace skewless::unwind
