#include "read/symbols/listing.h"

#include <algorithm>
#include <map>

#include "core/elf/gopclntab.h"
#include "core/elf/symbol_table.h"
#include "core/unwind/cfi.h"
#include "read/symbols/debug_files.h"

namespace skewless::symbols {
namespace {

constexpr std::uint64_t kLargestListedFunction = 4 * kMiB;

// The ends of the functions that hold the sorted addresses, by their starts.
std::map<ElfAddress, ElfAddress> function_extents(const elf::ElfFile& program, std::span<const ElfAddress> addresses) {
  elf::SymbolSearch symbols(addresses);
  symbols.scan(elf::SymbolTable::full(program));
  symbols.scan(elf::SymbolTable::dynamic(program));
  const std::vector<unwind::FunctionRange> by_cfi = unwind::function_ranges(program);
  const auto go = elf::GoTable::find(program);

  std::map<ElfAddress, ElfAddress> extents;
  for (std::size_t i = 0; i < addresses.size(); ++i) {
    const elf::Symbol& symbol = symbols.covering(i);
    const auto after = std::ranges::upper_bound(by_cfi, addresses[i], {}, &unwind::FunctionRange::start);
    if (!symbol.name.empty())
      extents[symbol.start] = symbol.start + symbol.size;
    else if (after != by_cfi.begin() && addresses[i] < after[-1].end)
      extents[after[-1].start] = after[-1].end;
    else if (const auto function = go ? go->function_at(addresses[i]) : std::nullopt)
      extents[function->entry] = function->end;
  }
  return extents;
}

}  // namespace

std::vector<FunctionCode> functions_holding(const elf::ElfFile& file, std::span<const FileOffset> offsets) {
  std::vector<ElfAddress> addresses;
  for (const FileOffset offset : offsets)
    if (const auto address = file.to_address(offset)) addresses.push_back(*address);
  std::ranges::sort(addresses);
  std::vector<FunctionCode> functions;
  for (const auto& [start, end] : function_extents(file, addresses)) {
    const auto offset = file.to_offset(start);
    if (!offset || (!functions.empty() && start < functions.back().start + functions.back().bytes.size())) continue;
    const std::string_view bytes = file.mapped_bytes(start).substr(0, std::min(end - start, kLargestListedFunction));
    if (!bytes.empty()) functions.push_back({start, *offset, bytes});
  }
  return functions;
}

std::optional<std::vector<ListedInstruction>> list_instructions(const recording::Module& module,
                                                                std::span<const FileOffset> offsets,
                                                                const SymbolizeOptions& options) {
  const SymbolizeJob job{module, {.user = user_of(module)}};
  const std::optional<FoundFile> program = find_program(job, options);
  if (!program) return std::nullopt;
  const elf::ElfFile& file = program->elf;
  std::vector<ListedInstruction> listing;
  std::vector<FileOffset> to_name;  // for each instruction, its own offset and its callee's
  for (const auto& [start, first, code] : functions_holding(file, offsets)) {
    for (Instruction& instruction : disassemble(code, start, file.header().e_machine)) {
      const FileOffset offset = first + (instruction.address - start);
      const ElfAddress target = instruction.target.value_or(start);
      to_name.push_back(offset);
      to_name.push_back(target - start < code.size() ? offset : file.to_offset(target).value_or(offset));
      listing.push_back({std::move(instruction), offset});
    }
  }
  std::vector<recording::Name> names = name_offsets(module, to_name, options);
  for (std::size_t i = 0; i < listing.size(); ++i) {
    listing[i].functions = std::move(names[2 * i].functions);
    if (to_name[2 * i + 1] != listing[i].offset) listing[i].callee = names[2 * i + 1].functions.front().function;
  }
  return listing;
}

}  // namespace skewless::symbols
