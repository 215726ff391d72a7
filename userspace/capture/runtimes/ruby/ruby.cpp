// CRuby. bpf/runtimes/ruby.h reads its frames.
#include <fmt/core.h>

#include <algorithm>

#include "capture/runtimes/common/host_reader.h"
#include "capture/runtimes/common/kinds.h"
#include "capture/runtimes/common/loop_code.h"
#include "capture/runtimes/ruby/offsets.h"
#include "core/elf/bytes.h"
#include "core/elf/find_symbol.h"
#include "ruby_reader.skel.h"

namespace skewless::runtimes::ruby {
namespace {

InterpreterBuild inspect(const elf::ElfFile& file) {
  const GElf_Sym symbol = elf::find_exported(file, "ruby_api_version").value_or(GElf_Sym{});
  const auto [major, minor] = elf::load<std::array<std::uint32_t, 2>>(elf::bytes_at(file, symbol.st_value, 8), 0);
  InterpreterBuild build{.version = fmt::format("{}.{}", major, minor)};
  // It is exported up to 3.2. It calls the loop proper, or code that a JIT has compiled.
  const auto loop = elf::find_symbol(file, "rb_vm_exec");
  build.loop = loop ? unwind::FunctionRange{loop->st_value, loop->st_value + loop->st_size} : find_threaded_loop(file);
  const auto* layout = std::ranges::find(kOffsets, major * 100 + minor, &ruby_layout::version);
  if (layout != std::end(kOffsets)) build.layout = to_script_layout(*layout);
  return build;
}

// Entries begin with their lines. The index says at which positions the next entry takes over: for the first few by
// how many have begun so far, in seven bits, and then by one bit for each position.
LineTable decode_lines(const RawCode& code) {
  const std::string_view entries = code.parts[SKL_CODE_LINES];
  const std::string_view index = code.parts[SKL_CODE_INDEX];
  LineTable table;
  const auto begin_entry = [&](std::uint64_t position, std::uint64_t rank) {
    add_line(table, position, elf::load<std::int32_t>(entries, (rank - 1) * code.widths[SKL_CODE_LINES]));
  };
  std::uint64_t rank = 0;
  std::uint64_t position = 0;
  for (; position < RUBY_RANKED_POSITIONS; ++position) {
    const auto ranks = elf::load<std::uint64_t>(index, position / RUBY_RANKS_PER_WORD * 8);
    if (const std::uint64_t next = ranks >> position % RUBY_RANKS_PER_WORD * 7 & 0x7f; next > rank)
      begin_entry(position, rank = next);
  }
  for (std::string_view blocks = elf::bytes_from(index, std::size_t{8} * RUBY_RANKED_POSITIONS / RUBY_RANKS_PER_WORD);
       blocks.size() >= RUBY_BLOCK_BYTES; blocks.remove_prefix(RUBY_BLOCK_BYTES)) {
    for (unsigned bit = 0; bit < RUBY_BLOCK_POSITIONS; ++bit, ++position)
      if ((blocks[RUBY_BLOCK_BITS_AT + bit / 8] >> bit % 8 & 1) != 0) begin_entry(position, ++rank);
  }
  return table;
}

}  // namespace
}  // namespace skewless::runtimes::ruby

const skewless::runtimes::InterpreterKind skewless::runtimes::kRuby{.name = "Ruby",
                                                                    .language = recording::Language::ruby,
                                                                    .command = "ruby",
                                                                    .exported_symbol = "ruby_run_node",
                                                                    .inspect = ruby::inspect,
                                                                    .decode_lines = ruby::decode_lines,
                                                                    .top_level_name = "",
                                                                    .object = ruby_reader__elf_bytes,
                                                                    .begin = ruby_begin,
                                                                    .step = ruby_step};
