// PHP. bpf/runtimes/php.h reads its frames.
#include <fmt/core.h>

#include <algorithm>

#include "capture/runtimes/common/host_reader.h"
#include "capture/runtimes/common/kinds.h"
#include "capture/runtimes/php/offsets.h"
#include "core/elf/bytes.h"
#include "core/elf/find_symbol.h"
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

InterpreterBuild inspect(const elf::ElfFile& file) {
  const unsigned version = version_of(file);
  const auto globals = elf::find_exported(file, "executor_globals");
  InterpreterBuild build{.version = version == 0
                                        ? "of an unknown version"
                                        : fmt::format("{}.{}{}", version / 100, version % 100, globals ? "" : " ZTS")};
  const GElf_Sym loop = elf::find_exported(file, kPhp.exported_symbol).value_or(GElf_Sym{});
  build.loop = {loop.st_value, loop.st_value + loop.st_size};
  const auto* known = std::ranges::find(kOffsets, version, &php_layout::version);
  if (!globals || known == std::end(kOffsets)) return build;
  php_layout layout = *known;
  layout.globals = globals->st_value;
  build.layout = to_script_layout(layout);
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
