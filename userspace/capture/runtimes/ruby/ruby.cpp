// CRuby. bpf/runtimes/ruby.h reads its frames.
#include <fmt/core.h>

#include <algorithm>

#include "capture/runtimes/common/host_reader.h"
#include "capture/runtimes/common/jit_code.h"
#include "capture/runtimes/common/kinds.h"
#include "capture/runtimes/common/unnamed.h"
#include "capture/runtimes/ruby/offsets.h"
#include "core/elf/bytes.h"
#include "core/elf/find_symbol.h"
#include "core/scripts/script_code.h"
#include "ruby_reader.skel.h"

namespace skewless::runtimes::ruby {
namespace {

// Without a symbol, ruby_global_symbols is known by its first value: the number of predefined IDs, then null pointers.
// 0 unless exactly one variable is like that.
ElfAddress find_symbol_table(const elf::ElfFile& file) {
  constexpr std::uint64_t kFewestIds = 230, kMostIds = 255;
  const GElf_Shdr data = file.section(".data").value_or(elf::ElfFile::Section{}).header;
  const std::string_view bytes = file.bytes(data.sh_offset, std::min(data.sh_size, kMiB));
  std::vector<ElfAddress> found;
  for (std::size_t at = 0; at < bytes.size(); at += 8) {
    const auto [ids, by_name, by_id] = elf::load<std::array<std::uint64_t, 3>>(bytes, at);
    if (ids >= kFewestIds && ids <= kMostIds && by_name == 0 && by_id == 0) found.push_back(data.sh_addr + at);
  }
  return found.size() == 1 ? found.front()
                           : elf::find_symbol(file, "ruby_global_symbols").value_or(GElf_Sym{}).st_value;
}

InterpreterBuild inspect(const elf::ElfFile& file) {
  const GElf_Sym symbol = elf::find_exported(file, "ruby_api_version").value_or(GElf_Sym{});
  const auto [major, minor] = elf::load<std::array<std::uint32_t, 2>>(elf::bytes_at(file, symbol.st_value, 8), 0);
  InterpreterBuild build{.version = fmt::format("{}.{}", major, minor)};
  // It is exported up to 3.2. It calls the loop proper, or code that a JIT has compiled.
  const auto loop = elf::find_symbol(file, "rb_vm_exec");
  build.loop = loop ? unwind::FunctionRange{loop->st_value, loop->st_value + loop->st_size} : find_threaded_loop(file);
  // YJIT saves three registers, and at times a few more.
  build.jit = {.frames = jit_rule(all_code_of(file), 0, SKL_JIT_WORDS_UNIT),
               .may_replace_loop = !loop && build.loop.end != 0};
  const auto* known = std::ranges::find(kOffsets, major * 100 + minor, &ruby_layout::version);
  if (known == std::end(kOffsets)) return build;
  ruby_layout layout = *known;
  layout.symbols = find_symbol_table(file);
  layout.thread_locals = find_thread_locals(file);
  build.layout = to_script_layout(layout);
  return build;
}

// As in the backtraces of 3.4: "block in Class#method". A class that has no constant is left out.
void name_code(const RawCode& raw, ScriptCode& code) {
  std::string& name = code.function.function = to_utf8(raw.parts[SKL_CODE_NAME], 0);
  const std::string scope = to_utf8(raw.parts[SKL_CODE_SCOPE], 0);
  std::size_t method = 0;
  for (std::size_t in = 0; (in = name.find(" in ", method)) != std::string::npos;) {
    const std::string_view rest = std::string_view(name).substr(method);
    if (!rest.starts_with("block ") && !rest.starts_with("rescue in ") && !rest.starts_with("ensure in ")) break;
    method = in + 4;
  }
  // Code that is evaluated or required in a method is no part of it.
  const bool is_method = name.size() - method <= 3 || name[method] != '<';
  if (!scope.empty() && scope.front() != '#' && is_method)
    name.insert(method, scope + ((raw.version & RUBY_IS_SINGLETON) != 0 ? '.' : '#'));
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
                                                                    .step = ruby_step,
                                                                    .name_code = ruby::name_code};
