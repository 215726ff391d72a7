#include "capture/runtimes/common/jit_code.h"

#include <algorithm>

#include "abi/registers.h"
#include "core/base/strings.h"
#include "core/elf/find_symbol.h"
#include "core/process/file_cache.h"
#include "core/unwind/rule.h"
#include "core/unwind/rule_set.h"

namespace skewless::runtimes {
namespace {

bool is_private_memory(const process::Backing& backing) {
  return backing.inode == 0 && (backing.path.empty() || backing.path.starts_with("[anon"));
}

bool is_shared_memory(const process::Backing& backing) {
  return starts_with_any(backing.path, {"/dev/zero", "/anon_hugepage", "[anon_shmem", "/SYSV"});
}

bool is_pcre(const process::Mapping& mapping) { return contains(mapping.backing->path, "/libpcre2-8"); }

// The rule for compiled regular expressions, with its callers' address in the process.
JitRule regex_rule(const process::Process& process, const MappedInterpreter& interpreter) {
  constexpr int kSavedFp = -48;  // after rbx, r15, r14 and r13
  for (const auto& [start, mapping] : process.memory.current()) {
    if (!mapping.backing->file || !(is_pcre(mapping) || interpreter.contains(start))) continue;
    const auto file = elf::ElfFile::open(mapping.backing->file->fd.get());
    const auto match =
        file ? elf::find_exported(*file, is_pcre(mapping) ? "pcre2_jit_match_8" : "php_pcre2_jit_match") : std::nullopt;
    if (const auto offset = match ? file->to_offset(match->st_value) : std::nullopt) {
      const Address address = start + (*offset - mapping.offset);
      return jit_rule({address, address + match->st_size}, 0, SKL_JIT_MOST_WORDS, kSavedFp);
    }
  }
  return {};
}

void describe(const process::Process& process, process::Backing& backing, MappedInterpreter& interpreter,
              tables::TableStore& tables) {
  const InterpreterJit& jit = interpreter.file->build.jit;
  const bool is_shared = is_shared_memory(backing);
  if (backing.rule_without_file == unwind::RuleSet::kNoInfo && (is_shared || is_private_memory(backing))) {
    JitRule found{};
    if (is_shared == jit.is_in_shared_memory)
      found = {jit.frames.rule, jit.frames.callers + interpreter.bias};
    else if (!is_shared)
      found = regex_rule(process, interpreter);
    if (found.rule.kind != SKL_RULE_JIT) return;
    backing.rule_without_file = tables.lasting_number_of(found.rule);
    backing.jit_callers = found.callers;
  }
  interpreter.has_jit_code = interpreter.has_jit_code || backing.jit_callers != 0;
}

}  // namespace

JitRule jit_rule(unwind::FunctionRange callers, std::int64_t first_word, std::int64_t words, std::int64_t saved_fp) {
  constexpr std::uint64_t kMostBytes = 31 * kMiB;
  if (SKL_ARM64 || callers.end <= callers.start) return {};
  const std::uint64_t bytes = std::min(callers.end - callers.start, kMostBytes);
  return {unwind::make_rule(SKL_RULE_JIT, static_cast<std::int64_t>(bytes),
                            {.ra = 8 * first_word, .fp = saved_fp, .bx = 8 * words / SKL_JIT_WORDS_UNIT}),
          callers.start};
}

unwind::FunctionRange all_code_of(const elf::ElfFile& file) {
  unwind::FunctionRange code{};
  for (const GElf_Phdr& segment : file.segments()) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
    code = {code.end == 0 ? segment.p_vaddr : code.start, segment.p_vaddr + segment.p_memsz};
  }
  return code;
}

void describe_jit_code(const process::Process& process, const process::Mapping& mapping, MappedInterpreter& interpreter,
                       tables::TableStore& tables) {
  if (!mapping.backing->file) return describe(process, *mapping.backing, interpreter, tables);
  if (!interpreter.contains(mapping.start) && !is_pcre(mapping)) return;
  // The memory may have come first.
  for (const auto& [start, other] : process.memory.current())
    if (!other.backing->file) describe(process, *other.backing, interpreter, tables);
}

}  // namespace skewless::runtimes
