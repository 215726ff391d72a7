// Symbolizes addresses as a recording's frames would be, in llvm-symbolizer's format, to compare the two.
#include <sys/stat.h>

#include <iostream>
#include <unordered_map>

#include "apps/cli/filters.h"
#include "apps/cli/messages.h"
#include "apps/cli/option_values.h"
#include "core/base/clock.h"
#include "core/base/files.h"
#include "core/base/strings.h"
#include "core/base/text.h"
#include "core/elf/elf_file.h"
#include "read/symbols/symbolize.h"

namespace skewless::cli::symbolize {
namespace {

std::vector<FileOffset> read_offsets(const elf::ElfFile& file) {
  std::vector<FileOffset> offsets;
  for (std::string word; std::cin >> word;) {
    const auto address = parse_number<ElfAddress>(word.substr(word.starts_with("0x") ? 2 : 0), 16);
    const auto offset = address ? file.to_offset(*address) : std::nullopt;
    if (!offset) fail_usage("{} is not a hexadecimal address inside the file.", word);
    offsets.push_back(*offset);
  }
  return offsets;
}

int run(const Arguments& arguments) {
  if (arguments.operands.size() != 1) fail_usage("symbolize takes one ELF file, and reads addresses from stdin.");
  drop_privileges();
  const std::string& path = arguments.operands.front();
  const Fd fd = open_regular(path);
  struct stat status {};
  check(fd ? fstat(fd.get(), &status) : -1, "open " + path);
  const auto file = elf::ElfFile::open(fd.get());
  if (!file) fail("cannot read {}: it is not an ELF file.", path);

  const recording::Module module{.id = 1,
                                 .kind = recording::ModuleKind::file,
                                 .path = path,
                                 .build_id = file->build_id(),
                                 .size = static_cast<std::uint64_t>(status.st_size),
                                 .modified_unix = to_nanos(status.st_mtim)};
  const symbols::SymbolizeOptions options{.symbol_directories = values::all_given<values::folder>(arguments, "symbols"),
                                          .progress = show_status,
                                          .warn = say};
  std::unordered_map<std::string, std::string> shown{{"", "??"}};  // most names repeat
  const auto show = [&](const std::string& text) -> const std::string& {
    const auto [entry, is_new] = shown.try_emplace(text);
    if (is_new) entry->second = printable(text);
    return entry->second;
  };
  for (const recording::Name& name : symbols::name_offsets(module, read_offsets(*file), options)) {
    for (auto frame = name.functions.rbegin(); frame != name.functions.rend(); ++frame)
      fmt::print("{}\n{}:{}\n", show(frame->function), show(frame->file), frame->line);
    fmt::print("\n");
  }
  return 0;
}

const Registration registration({
    .name = "symbolize",
    .summary = nullptr,
    .usage = "[--symbols DIR]... FILE < ADDRESSES",
    .examples = "echo 0x1139 | skewless symbolize ./program\n",
    .describe =
        [](po::options_description& options) {
          options.add_options()("symbols", values::many<values::folder>("DIR"), "also look for debug files here");
        },
    .run = run,
});

}  // namespace
}  // namespace skewless::cli::symbolize
