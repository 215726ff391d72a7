// PHP. bpf/runtimes/php.h reads its frames.
#include <fmt/core.h>

#include <algorithm>

#include "capture/runtimes/common/host_reader.h"
#include "capture/runtimes/common/jit_code.h"
#include "capture/runtimes/common/kinds.h"
#include "capture/runtimes/common/unnamed.h"
#include "capture/runtimes/php/offsets.h"
#include "core/elf/bytes.h"
#include "core/elf/find_symbol.h"
#include "core/unwind/instruction.h"
#include "php_reader.skel.h"

namespace skewless::runtimes::php {
namespace {

// No variable holds it, but the header of every response does. 0 if that is not there.
unsigned version_of(const elf::ElfFile& file) {
  constexpr std::string_view kHeader = "X-Powered-By: PHP/";
  constexpr std::uint64_t kPiece = 256 * kKiB, kLongestSearch = 64 * kMiB;
  const GElf_Shdr constants = file.section(".rodata").value_or(elf::ElfFile::Section{}).header;
  for (std::uint64_t at = 0; at < std::min(constants.sh_size, kLongestSearch); at += kPiece) {
    const std::string_view piece =
        file.bytes(constants.sh_offset + at, std::min(kPiece + 2 * kHeader.size(), constants.sh_size - at));
    const std::size_t found = piece.find(kHeader);
    if (found >= kPiece) continue;
    const auto [major, dot, minor] = elf::load<std::array<unsigned char, 3>>(piece, found + kHeader.size());
    return dot == '.' ? (major & 15U) * 100 + (minor & 15U) : 0;
  }
  return 0;
}

// The usual, "hybrid" machine jumps to compiled code, which so runs in the frame of execute_ex. A trace that is left
// saves all registers below that.
JitRule opcache_rule(const elf::ElfFile& file, unwind::FunctionRange loop) {
  using namespace std::string_view_literals;
  constexpr auto kReturnsHybrid = "\xb8\x04\0\0\0"sv;
  constexpr int kExitWords = 48;
  const GElf_Sym kind = elf::find_exported(file, "zend_vm_kind").value_or(GElf_Sym{});
  if (elf::bytes_at(file, kind.st_value, std::min<std::uint64_t>(kind.st_size, 128)).find(kReturnsHybrid) ==
      std::string_view::npos)
    return {};
  std::vector<unwind::Instruction> prologue;
  unwind::decode_x86({loop.start, elf::bytes_at(file, loop.start, 64)}, prologue);
  std::int64_t bytes = 0, saved_fp = 0;
  for (const unwind::Instruction& instruction : prologue) {
    if (instruction.flow != unwind::Instruction::next && instruction.flow != unwind::Instruction::padding) break;
    if (instruction.sp.kind == unwind::Instruction::Change::add) bytes -= instruction.sp.amount;
    if (instruction.fp_transfer.kind == unwind::Instruction::Transfer::store && saved_fp == 0)
      saved_fp = instruction.fp_transfer.offset - bytes - 8;
  }
  return bytes > 0 ? jit_rule(all_code_of(file), bytes / 8, kExitWords, saved_fp) : JitRule{};
}

InterpreterBuild inspect(const elf::ElfFile& file) {
  const unsigned version = version_of(file);
  const auto of_each_thread = elf::find_exported(file, "executor_globals_offset");
  const auto globals = of_each_thread ? of_each_thread : elf::find_exported(file, "executor_globals");
  InterpreterBuild build{
      .version = version == 0 ? "of an unknown version"
                              : fmt::format("{}.{}{}", version / 100, version % 100, of_each_thread ? " ZTS" : "")};
  const GElf_Sym loop = elf::find_exported(file, kPhp.exported_symbol).value_or(GElf_Sym{});
  build.loop = {loop.st_value, loop.st_value + loop.st_size};
  build.jit = {.frames = opcache_rule(file, build.loop), .is_in_shared_memory = true, .may_replace_loop = true};
  const auto* known = std::ranges::find(kOffsets, version, &php_layout::version);
  if (!globals || known == std::end(kOffsets)) return build;
  php_layout layout = *known;
  layout.globals = globals->st_value;
  if (of_each_thread) layout.thread_locals = find_thread_locals(file);
  if (!of_each_thread || layout.thread_locals.words != 0) build.layout = to_script_layout(layout);
  return build;
}

}  // namespace
}  // namespace skewless::runtimes::php

const skewless::runtimes::InterpreterKind skewless::runtimes::kPhp{.name = "PHP",
                                                                   .language = recording::Language::php,
                                                                   .command = "php",
                                                                   .exported_symbol = "execute_ex",
                                                                   .inspect = php::inspect,
                                                                   .decode_lines = nullptr,
                                                                   .top_level_name = "{main}",
                                                                   .object = php_reader__elf_bytes,
                                                                   .begin = php_begin,
                                                                   .step = php_step};
