#include <algorithm>
#include <string>

#include "core/unwind/patches.h"

namespace skewless::unwind {
namespace {

using namespace std::string_view_literals;

constexpr auto kEndbr = "\xf3\x0f\x1e\xfa"sv;

// Moves `at` back over `bytes`, if they end there.
bool back_over(const Code& code, std::size_t& at, std::string_view bytes) {
  if (!code.bytes.substr(0, at).ends_with(bytes)) return false;
  at -= bytes.size();
  return true;
}

// make_fcontext ends: ret; trampoline: push %rbp; jmp *%rbx; finish: xor %rdi, %rdi; call _exit
// A new fiber is resumed at the trampoline, and its function has `finish` for a return address.
void find_fiber_base(const Code& code, std::vector<Patch>& patches) {
  for (const std::string_view trampoline : {"\x55\xff\xe3"sv, "\xe8\x02\x00\x00\x00\xff\xe5\xff\xe3"sv}) {
    for (const std::string_view landing : {""sv, kEndbr}) {
      const std::string bytes = std::string(landing).append(trampoline).append(landing).append("\x48\x31\xff\xe8");
      const std::size_t at = code.bytes.find("\xc3" + bytes);
      if (at == std::string_view::npos) continue;
      const ElfAddress ret = code.start + at;
      patches.push_back({ret, ret + 1, make_rule(SKL_RULE_END, 8, {.ra = -8})});
      patches.push_back({ret + 1, ret + 1 + bytes.size() + 4, make_rule(SKL_RULE_END)});
    }
  }
}

// jump_fcontext and ontop_fcontext are:
//   lea -N(%rsp), %rsp; save registers, rbp last; mov %rsp, %rax; mov %rdi, %rsp; load them; lea M(%rsp), %rsp; jmp
//   *%r8
// Both stacks have the same frame, so after the switch the caller is the one that is being resumed.
void add_context_switch(const Code& code, std::size_t switch_at, std::vector<Patch>& patches) {
  constexpr auto kMoveSp = "\x48\x8d\x64\x24"sv;
  constexpr auto kJump = "\x41\xff\xe0"sv;
  constexpr std::size_t kLongestHalf = 128;
  const std::size_t from = switch_at - std::min(switch_at, kLongestHalf);
  const Code near{code.start + from, code.bytes.substr(from, switch_at - from + kLongestHalf)};
  const std::size_t middle = switch_at - from;
  const std::size_t lower = near.bytes.rfind(kMoveSp, middle);
  const std::size_t raise = near.bytes.find(kMoveSp, middle);
  const std::size_t jump = near.bytes.find(kJump, raise);
  if (lower == std::string_view::npos || jump == std::string_view::npos || jump < raise + 5) return;
  const auto operand = [&](std::size_t at) { return std::int64_t{static_cast<std::int8_t>(near.bytes[at + 4])}; };
  const std::int64_t depth = 8 - operand(lower);
  const std::string save_rbp = "\x48\x89\x6c\x24" + std::string(1, static_cast<char>(depth - 16));
  if (!near.bytes.substr(0, middle).ends_with(save_rbp) || operand(raise) > depth) return;

  std::size_t entry = lower;
  back_over(near, entry, "\x49\x89\xd0"sv);  // mov %rdx, %r8
  back_over(near, entry, kEndbr);
  const auto add = [&](std::size_t start, std::size_t end, std::int64_t offset, SavedAt saved) {
    patches.push_back({near.start + start, near.start + end, make_rule(SKL_RULE_SP, offset, saved)});
  };
  add(entry, lower + 5, 8, {.ra = -8});
  add(lower + 5, middle, depth, {.ra = -8});
  add(middle, raise + 5, depth, {.ra = -8, .fp = -16, .bx = -24});
  add(raise + 5, jump + kJump.size(), depth - operand(raise), {.ra = -8});
}

}  // namespace

void find_boost_context(const Code& code, const Machine& machine, std::vector<Patch>& patches) {
  if (machine.is_arm64) {
    // str x1, [x0, #0x98]; ret; finish: mov x0, #0; bl _exit
    const std::size_t at = code.bytes.find("\x01\x4c\x00\xf9\xc0\x03\x5f\xd6\x00\x00\x80\xd2"sv);
    if (at != std::string_view::npos)
      patches.push_back({code.start + at + 7, code.start + at + 16, make_rule(SKL_RULE_END)});
    return;
  }
  constexpr auto kSwitch = "\x48\x89\xe0\x48\x89\xfc"sv;
  constexpr int kMostSwitches = 8;
  std::size_t at = code.bytes.find(kSwitch);
  for (int i = 0; i < kMostSwitches && at != std::string_view::npos; ++i, at = code.bytes.find(kSwitch, at + 1))
    add_context_switch(code, at, patches);
  find_fiber_base(code, patches);
}

}  // namespace skewless::unwind
