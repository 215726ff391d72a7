#include "capture/runtimes/common/unnamed.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "core/elf/bytes.h"
#include "core/elf/find_symbol.h"
#include "core/unwind/instruction.h"

namespace skewless::runtimes {
namespace {

using Functions = std::vector<unwind::FunctionRange>;

// The words of the file's constants that may be addresses, in the order in which they lie.
std::vector<ElfAddress> constant_pointers(const elf::ElfFile& file) {
  std::vector<ElfAddress> pointers;
  const auto add = [&](const char* name, std::size_t first, std::size_t stride) {
    const GElf_Shdr section = file.section(name).value_or(elf::ElfFile::Section{}).header;
    const std::string_view words = file.bytes(section.sh_offset, std::min(section.sh_size, 8 * kMiB));
    for (std::size_t at = first; at < words.size(); at += stride) pointers.push_back(elf::load<ElfAddress>(words, at));
  };
  add(".rela.dyn", offsetof(Elf64_Rela, r_addend), sizeof(Elf64_Rela));
  add(file.header().e_type == ET_EXEC ? ".rodata" : ".data.rel.ro", 0, sizeof(ElfAddress));
  return pointers;
}

Functions::const_iterator function_at(const Functions& functions, ElfAddress address) {
  const auto found = std::ranges::upper_bound(functions, address, {}, &unwind::FunctionRange::end);
  return found != functions.end() && found->start <= address ? found : functions.end();
}

// A tail-call interpreter's table has a function for each of the 256 opcodes. Other tables may be as long, or lie next
// to it, so it is the stretch in which the most functions end by jumping to the next.
Functions find_handlers(const elf::ElfFile& file, const Functions& functions, const auto& decode) {
  constexpr std::ptrdiff_t kOpcodes = 256;
  std::map<ElfAddress, bool> dispatching;
  const auto dispatches = [&](const unwind::FunctionRange& function) {
    const auto [known, is_new] = dispatching.try_emplace(function.start);
    if (is_new)
      known->second =
          std::ranges::count(decode(function), unwind::Instruction::computed_jump, &unwind::Instruction::flow) > 0;
    return known->second;
  };
  Functions run, handlers;
  std::ptrdiff_t most = kOpcodes / 2, count = 0;
  for (const ElfAddress pointer : constant_pointers(file)) {
    const auto function = function_at(functions, pointer);
    if (function == functions.end() || function->start != pointer) {
      run.clear();
      continue;
    }
    run.push_back(*function);
    if (std::ssize(run) < kOpcodes) continue;
    count = std::ssize(run) == kOpcodes ? std::ranges::count_if(run, dispatches)
                                        : count + dispatches(run.back()) - dispatches(run.end()[-kOpcodes - 1]);
    if (count <= most) continue;
    most = count;
    handlers.assign(run.end() - kOpcodes, run.end());
  }
  return handlers;
}

}  // namespace

unwind::FunctionRange find_threaded_loop(const elf::ElfFile& file) {
  const std::vector<ElfAddress> all = constant_pointers(file);
  const std::set<ElfAddress> pointers(all.begin(), all.end());
  std::ptrdiff_t least = 100;  // instructions
  unwind::FunctionRange best{};
  for (const unwind::FunctionRange& function : unwind::function_ranges(file)) {
    const std::ptrdiff_t count =
        std::distance(pointers.lower_bound(function.start), pointers.lower_bound(function.end));
    if (count < least) continue;
    least = count + 1;
    best = function;
  }
  return best;
}

std::vector<unwind::FunctionRange> find_loop_code(const elf::ElfFile& file, unwind::FunctionRange loop,
                                                  bool may_call_handlers) {
  if (loop.end <= loop.start) return {};
  Functions functions = unwind::function_ranges(file);
  // The CFI of these makes one function of many.
  for (const char* name : {".plt", ".plt.sec", ".plt.got"})
    if (const auto stubs = file.section(name))
      std::erase_if(functions,
                    [&](const auto& each) { return each.start - stubs->header.sh_addr < stubs->header.sh_size; });
  std::uint64_t bytes_left = 4 * kMiB;
  std::vector<unwind::Instruction> instructions;
  const auto decode = [&](unwind::FunctionRange function) -> const std::vector<unwind::Instruction>& {
    const std::uint64_t bytes = std::min({function.end - function.start, bytes_left, kMiB / 2});
    bytes_left -= bytes;
    instructions.clear();
    (file.header().e_machine == EM_AARCH64 ? unwind::decode_arm64 : unwind::decode_x86)(
        {function.start, elf::bytes_at(file, function.start, bytes)}, instructions);
    return instructions;
  };
  std::set<Functions::const_iterator> found;
  // A jump to the start of a function is a tail call, and one to its middle stays in the same frame.
  const auto follow = [&](Functions waiting, bool also_tail_calls) {
    for (const unwind::FunctionRange& first : waiting) found.insert(function_at(functions, first.start));
    while (!waiting.empty()) {
      const std::vector<unwind::Instruction>& code = decode(waiting.back());
      waiting.pop_back();
      for (const unwind::Instruction& instruction : code) {
        if (instruction.flow != unwind::Instruction::jump && instruction.flow != unwind::Instruction::branch) continue;
        const auto part = function_at(functions, instruction.target);
        if (part != functions.end() && (also_tail_calls || part->start != instruction.target) &&
            found.insert(part).second)
          waiting.push_back(*part);
      }
    }
    found.erase(functions.end());
    Functions parts;
    for (const auto& part : std::exchange(found, {})) parts.push_back(*part);
    return parts;
  };
  Functions parts = follow({loop}, false);
  // A tail-call interpreter's `loop` only calls the first handler, and may have been inlined into its own callers.
  constexpr std::uint64_t kSmallestLoop = 8 * kKiB;
  std::uint64_t bytes = 0;
  for (const unwind::FunctionRange& part : parts) bytes += part.end - part.start;
  if (may_call_handlers && bytes < kSmallestLoop)
    if (Functions handlers = find_handlers(file, functions, decode); !handlers.empty())
      parts = follow(std::move(handlers), true);
  return parts.empty() ? Functions{loop} : parts;
}

}  // namespace skewless::runtimes
