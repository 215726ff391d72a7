// The input is two rules, the place where the second begins, and then x86-64 code. That is also walked as a stack.
#include <algorithm>
#include <array>

#include "core/unwind/cursor.h"
#include "core/unwind/luajit.h"
#include "core/unwind/patches.h"
#include "core/unwind/repair.h"
#include "core/unwind/walk.h"
#include "fuzz/targets.h"

namespace skewless::fuzz::machine_code {
namespace {

using namespace std::string_literals;

constexpr Address kStackAddress = 0x10000;

std::size_t repair(std::span<const unwind::Row> given, const unwind::Code& code) {
  touch(packed(unwind::rows_are_suspect(given, code.bytes.size()), unwind::code_is_suspect(given, code)));
  const std::vector<unwind::Row> rows = unwind::repair_rows(given, code);
  expect(!rows.empty() && rows.front().start == code.start, "a function has a rule from its first byte");
  expect(std::ranges::is_sorted(rows, {}, &unwind::Row::start) && rows.back().start < code.start + code.bytes.size(),
         "rows are sorted, and inside their function");
  return rows.size() - 1;
}

void walk(std::span<const skl_rule> rules, std::string_view bytes) {
  skl_registers registers{.pc = kCodeAddress};
  std::ranges::fill(registers.by_dwarf_number, kStackAddress);
  skl_frame frame{};
  skl_first_frame(&registers, &frame);
  const unwind::StackRange stack{kStackAddress, bytes};
  std::vector<Address> frames;
  const unwind::CodeMemory code{[](Address address) { return address % 2 == 0; },
                                [&](Address address, std::span<char> to) {
                                  return bytes.copy(to.data(), to.size(), address % bytes.size()) > 0;
                                }};
  const skl_stack_end end = unwind::walk(
      frame, &registers, {&stack, 1}, [&](Address pc) { return rules[pc % rules.size()]; }, code, frames);
  expect(end < SKL_WALK_GOES_ON, "a walk ends with a reason that can be stored");
}

std::size_t parse(std::string_view input) {
  unwind::Cursor cursor(input);
  const std::array rules{std::bit_cast<skl_rule>(cursor.fixed<std::uint64_t>()),
                         std::bit_cast<skl_rule>(cursor.fixed<std::uint64_t>())};
  const std::uint8_t second_at = cursor.byte();
  const unwind::Code code{kCodeAddress, cursor.rest()};
  if (code.bytes.empty()) return 0;
  walk(rules, code.bytes);

  std::vector<unwind::Patch> patches;
  for (const unwind::Machine* machine : {&unwind::kX86, &unwind::kArm64})
    unwind::find_boost_context(code, *machine, patches);
  unwind::find_luajit_transitions(code, patches);
  const std::array given{unwind::Row{code.start, rules[0]}, unwind::Row{code.start + second_at, rules[1]}};
  return repair(std::span(given).first(second_at == 0 ? 1 : 2), code) + patches.size() +
         (unwind::holds_luajit_traces(code.bytes, 64 * kKiB) ? 1 : 0);
}

std::vector<std::string> seeds() {
  const skl_rule entry = unwind::make_rule(SKL_RULE_SP, 8, {.ra = -8});
  const std::string leaf = packed(entry, unwind::luajit_trace_rule(), '\0');
  const std::string pushes = "\x53\x55\x48\xff\xc9\x75\xfb\xe8\x03\x00\x00\x00\x5d\x5b\xc3\x50\x58\xc3"s;
  // mov %rsp, %rax; and $-64, %rsp; mov %rax, 8(%rsp); xor %eax, %eax; mov 8(%rsp), %rsp; ret
  const std::string realigns = "\x48\x89\xe0\x48\x83\xe4\xc0\x48\x89\x44\x24\x08\x31\xc0\x48\x8b\x64\x24\x08\xc3";
  const std::string fibers =
      "\x48\x8d\x64\x24\xc8\x48\x89\x6c\x24\x30\x48\x89\xe0\x48\x89\xfc\x48\x8d\x64\x24\x40\x41\xff\xe0"
      "\xc3\x55\xff\xe3\x48\x31\xff\xe8";
  const std::string interpreter =
      "\x41\x55\x41\x54\x41\x53\x41\x52\x41\x51\x41\x50\x57\x56\x55\x48\x8d\x6c\x24\x58\x48\x81\xec\x80\x00\x00\x00"
      "\x48\x8d\x4c\x24\x10\x4c\x8b\x69\xf8\x4c\x8b\x21\x48\x89\xcc"
      "\x48\x83\xec\x10\x4c\x89\x64\x24\x10\x4c\x89\x6c\x24\x08\xff\xe0"s;
  const std::string traces = packed(0UL, 64 * kKiB) + "\x1c\0\0\0\0\0\0\0\x01zPR\0\0\0\0"s +
                             packed(0UL, kStackAddress, kStackAddress, 0UL, 0UL, 0UL, 0UL, 0UL, kCodeAddress + 1);
  return {leaf + pushes, packed(entry, unwind::make_rule(SKL_RULE_REGISTER, 8, {.ra = -8}), '\3') + realigns,
          leaf + fibers, packed(unwind::make_rule(SKL_RULE_SP, 80, {.ra = -8}), entry, '\0') + interpreter,
          packed(unwind::luajit_trace_rule(), entry, '\0') + traces};
}

}  // namespace
}  // namespace skewless::fuzz::machine_code

const skewless::fuzz::Target skewless::fuzz::kMachineCode{"machine_code", machine_code::parse, machine_code::seeds};
