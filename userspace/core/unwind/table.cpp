#include "core/unwind/table.h"

#include <skewless/stats.h>

#include <algorithm>

#include "core/unwind/cfi_program.h"
#include "core/unwind/gaps.h"
#include "core/unwind/go_rows.h"
#include "core/unwind/inference.h"
#include "core/unwind/luajit.h"
#include "core/unwind/patches.h"
#include "core/unwind/repair.h"
#include "core/unwind/table_builder.h"

namespace skewless::unwind {
namespace {

// A file holds glibc if it has CFI for returning from a signal. No other is worth searching from end to end.
void find_glibc_trampolines(const CodeSegments& code, const Cfi& cfi, const Machine& machine,
                            std::vector<Patch>& patches) {
  constexpr std::uint64_t kSearchedBytes = 4 * kMiB;
  const auto signal_return =
      std::ranges::find_if(cfi.fdes, [&](const Fde& fde) { return cfi.cies[fde.cie].is_signal_frame; });
  if (signal_return == cfi.fdes.end()) return;
  const ElfAddress middle = signal_return->start;  // a static executable keeps the library's code together
  for (const CodeSegment& segment : code.all()) {
    if (middle < segment.start || middle >= segment.end) continue;
    find_trampolines(code.read(middle - std::min(middle - segment.start, kSearchedBytes / 2),
                               std::min(segment.end, middle + kSearchedBytes / 2)),
                     machine, patches);
  }
}

// A dynamic linker can be run, has no interpreter of its own, and is small.
bool could_be_dynamic_linker(const elf::ElfFile& file, const CodeSegment& code) {
  return file.header().e_entry != 0 && file.segment(PT_INTERP) == nullptr && code.end - code.start < kMiB / 2;
}

// Inference holds some 20 bytes for each byte of code, so it is given a part at a time.
std::vector<Row> infer_in_parts(std::span<const Code> gaps, ElfAddress entry, const Machine& machine) {
  std::vector<Row> rows;
  while (!gaps.empty()) {
    std::size_t count = 1;
    for (std::uint64_t bytes = gaps[0].bytes.size();
         count < gaps.size() && (bytes += gaps[count].bytes.size()) <= kMostGapBytes;)
      ++count;
    std::ranges::copy(infer_rows(gaps.first(count), entry, machine), std::back_inserter(rows));
    gaps = gaps.subspan(count);
  }
  return rows;
}

// Go's rows, and those inferred for the gaps on either side.
std::vector<Row> join_rows(std::vector<Row> go, const std::vector<Row>& inferred) {
  if (go.empty()) return inferred;
  const auto before = std::ranges::upper_bound(inferred, go.front().start, {}, &Row::start);
  go.insert(go.begin(), inferred.begin(), before);
  go.insert(go.end(), before, inferred.end());
  return go;
}

std::span<const Row> function_rows(std::span<const Row> rows, const Fde& fde, const CodeSegments& code,
                                   const Machine& machine, std::vector<Row>& repaired) {
  if (machine.is_arm64 || !rows_are_suspect(rows, fde.size)) return rows;
  const Code function = code.read(fde.start, fde.end());
  if (function.bytes.empty() || !code_is_suspect(rows, function)) return rows;
  return repaired = repair_rows(rows, function);
}

}  // namespace

Table compile(const elf::ElfFile& file, RuleSet& rules) {
  SKEWLESS_STATS("compile an unwind table");
  const CodeSegments code(file);
  if (code.all().empty()) return {};
  const Machine& machine = file.header().e_machine == EM_AARCH64 ? kArm64 : kX86;

  // Go's own CFI is in a section that stripping removes, and knows nothing of stack switches.
  GoRows go = go_rows(file, code, machine);
  Cfi cfi(file);
  std::erase_if(cfi.fdes, [&](const Fde& fde) { return fde.start < go.range.end && fde.end() > go.range.start; });

  const std::vector<Code> gaps = read_gaps(file, code, cfi.fdes, go.range);
  const std::vector<Row> rows = join_rows(std::move(go.rows), infer_in_parts(gaps, file.header().e_entry, machine));
  std::vector<Patch> patches = std::move(go.patches);
  for (const Code& gap : gaps) {
    find_trampolines(gap, machine, patches);
    find_boost_context(gap, machine, patches);
  }
  CfiProgram program(cfi, machine);
  if (!machine.is_arm64) find_ruby_coroutine_bases(code, gaps, cfi, program, patches);
  for (const Fde& fde : cfi.fdes) {
    if (!machine.is_arm64 && fde.size >= kSmallestInterpreter && is_interpreter(program.rows_of(fde), fde.size))
      find_luajit_transitions(code.read(fde.start, fde.end()), patches);
  }
  find_glibc_trampolines(code, cfi, machine, patches);
  if (const CodeSegment& first = code.all().front(); machine.is_arm64 && could_be_dynamic_linker(file, first))
    find_trampolines(code.read(first.start, first.end), machine, patches);

  TableBuilder table(code, rules, std::move(patches), rows.size() + (cfi.eh_frame.size() + cfi.debug_frame.size()) / 2);
  std::vector<Row> repaired;
  auto row = rows.begin();
  auto fde = cfi.fdes.begin();
  const auto add_rows_up_to = [&](ElfAddress last) {
    for (; row != rows.end() && row->start <= last; ++row) table.add(row->start, row->rule);
  };
  for (const CodeSegment& segment : code.all()) {
    for (; fde != cfi.fdes.end() && fde->start < segment.end; ++fde) {
      add_rows_up_to(fde->start);
      for (const Row& own : function_rows(program.rows_of(*fde), *fde, code, machine, repaired))
        table.add(own.start, own.rule);
      table.add(fde->end(), make_rule(SKL_RULE_NO_INFO));
    }
    add_rows_up_to(segment.end - 1);
    table.add(segment.end, make_rule(SKL_RULE_NO_INFO));
  }
  return table.finish();
}

}  // namespace skewless::unwind
