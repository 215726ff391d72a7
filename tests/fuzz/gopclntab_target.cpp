// The input is read as a table alone, and again as the data of a program, which adds the inlined calls.
#include "core/elf/gopclntab.h"
#include "core/unwind/table.h"
#include "fuzz/targets.h"

namespace skewless::fuzz::gopclntab {
namespace {

using namespace std::string_literals;

std::size_t ask_everything(const std::optional<elf::GoTable>& table) {
  std::size_t lines = 0;
  for (std::size_t index = 0; table && index < std::min<std::size_t>(table->size(), 16); ++index) {
    const elf::GoTable::Function function = table->function(index);
    for (const auto& run : table->sp_deltas(function))
      expect(function.entry <= run.start && run.start < run.end && run.end <= function.end, "a run is in its function");
    for (const ElfAddress address : {function.entry, function.entry + 9, function.end - 1}) {
      const auto found = table->function_at(address);
      if (!found) continue;
      for (const auto& place : table->places(*found, address)) {
        touch(place.function);
        touch(place.file);
        lines += place.line != 0 ? 1 : 0;
      }
    }
  }
  return lines;
}

std::size_t parse(std::string_view input) {
  std::size_t lines = ask_everything(elf::GoTable::parse(input, kCodeAddress));
  if (const auto file = elf::ElfFile::from_memory(elf_around(".gopclntab", input, EM_X86_64))) {
    lines += ask_everything(elf::GoTable::find(*file));
    std::array<skl_rule, 64> storage{};
    unwind::RuleSet rules(storage);
    unwind::compile(*file, rules);
  }
  return lines;
}

// One function of 32 bytes, with a call inlined from its ninth on.
std::string seed(std::uint32_t magic) {
  using Word = std::uint64_t;
  constexpr Word kNames = 72, kUnits = 96, kFiles = 104, kValues = 120, kFunctions = 152, kTree = 272, kModule = 304;
  const bool go1_16 = magic == 0xfffffffa;
  const bool go1_20 = magic == 0xfffffff1;
  std::string table = packed(magic) + "\0\0\1\x08"s + packed(Word{1}, Word{1}) + (go1_16 ? "" : packed(kCodeAddress)) +
                      packed(kNames, kUnits, kFiles, kValues, kFunctions);
  const auto put = [&](Word offset, const std::string& bytes) {
    table.resize(offset);
    table += bytes;
  };
  put(kNames, "main.main\0main.inlined\0"s);
  put(kFiles, "main.go\0"s);
  // At 1 the stack pointer, at 6 the file, at 9 the line, at 14 the index into the tree.
  put(kValues, "\0\x02\x04\x30\x1c\0\x02\x20\0\x16\x08\x02\x18\0\0\x08\x02\x18\0"s);
  const std::string fields = packed(0U, 0U, 0U, 1U, 6U, 9U, 3U, 0U) + (go1_20 ? packed(10U) : "") + "\0\0\0\4"s;
  put(kFunctions,
      (go1_16 ? packed(kCodeAddress, Word{24}, kCodeAddress + 32, kCodeAddress) : packed(0U, 12U, 32U, 0U)) + fields +
          packed(0U, 0U, 14U, 0U, 0U, 0U, 0U));
  put(kTree, go1_20 ? packed(0U, 10U, 2U, 0U) : packed(0U, 0U, 0U, 10U, 2U));
  put(kModule, packed(kSectionAddress, kSectionAddress + kNames));
  put(kModule + (go1_20 ? 40 : 38) * sizeof(Word), packed(kSectionAddress + kTree));
  return table;
}

std::vector<std::string> seeds() { return {seed(0xfffffffa), seed(0xfffffff0), seed(0xfffffff1)}; }

}  // namespace
}  // namespace skewless::fuzz::gopclntab

const skewless::fuzz::Target skewless::fuzz::kGopclntab{"gopclntab", gopclntab::parse, gopclntab::seeds};
