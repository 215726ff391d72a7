#include <cstring>

#include "core/unwind/patches.h"

namespace skewless::unwind {

void find_trampolines(const Code& code, const Machine& machine, std::vector<Patch>& patches) {
  using namespace std::string_view_literals;
  constexpr std::size_t kMostPatches = 256;
  // The patch runs from `from` to `to`, counted from the first of the bytes.
  const auto find = [&](std::string_view bytes, std::int64_t from, std::size_t to, skl_rule rule) {
    for (std::string_view rest = code.bytes; !rest.empty() && patches.size() < kMostPatches;) {
      const void* found = memmem(rest.data(), rest.size(), bytes.data(), bytes.size());
      if (found == nullptr) return;
      const auto at = static_cast<std::size_t>(static_cast<const char*>(found) - code.bytes.data());
      const ElfAddress address = code.start + at;
      patches.push_back({address + static_cast<std::uint64_t>(from), address + to, rule});
      rest = code.bytes.substr(at + bytes.size());
    }
  };
  // A return address is looked up one byte early, so the patch of anything that is returned to begins there.
  if (machine.is_arm64) {
    // ldp x8, x9, [sp], #208; ldp x17, x30, [sp], #16; br x16: the end of glibc's lazy resolver, whose CFI leaves out
    // the 16 bytes that the PLT pushed. Its second instruction is stp x8, x9, [sp, #-208]!
    constexpr auto kResolverEnd = "\xe8\x27\xcd\xa8\xf1\x7b\xc1\xa8\x00\x02\x1f\xd6"sv;
    constexpr std::size_t kResolverBody = 0x68;
    const std::size_t end = code.bytes.find(kResolverEnd);
    if (end != std::string_view::npos && end > kResolverBody &&
        code.bytes.substr(end - kResolverBody).starts_with("\xe8\x27\xb3\xa9"sv)) {
      const ElfAddress push = code.start + end - kResolverBody;
      const ElfAddress pop = code.start + end;
      patches.insert(patches.end(), {{push - 4, push + 4, make_rule(SKL_RULE_SP, 16, {.ra = -8})},
                                     {push + 4, pop + 4, make_rule(SKL_RULE_SP, 16 + 208, {.ra = -8})},
                                     {pop + 4, pop + 8, make_rule(SKL_RULE_SP, 16, {.ra = -8})},
                                     {pop + 8, pop + 12, make_rule(SKL_RULE_SP)}});
    }
    // mov x8, #139; svc #0: rt_sigreturn, in the vDSO and in musl
    return find("\x68\x11\x80\xd2\x01\x00\x00\xd4"sv, -1, 9, signal_rule(machine));
  }
  // mov $15, %rax; syscall: rt_sigreturn, in musl and Go. While the kernel runs it, pc is just past the syscall.
  find("\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05"sv, -1, 10, signal_rule(machine));
  // mov %rbx, %rsp; mov (%rsp), %rdi; test %rdi, %rdi: glibc's __start_context, the base of a makecontext stack.
  // Its CFI is that of an ordinary function. It may begin with endbr64.
  constexpr auto kStartContext = "\xf3\x0f\x1e\xfa\x48\x89\xdc\x48\x8b\x3c\x24\x48\x85\xff"sv;
  constexpr std::size_t kStartContextBytes = 26;
  find(kStartContext, -1, 4, make_rule(SKL_RULE_END));
  find(kStartContext.substr(4), -1, kStartContextBytes, make_rule(SKL_RULE_END));
  // syscall; test %rax, %rax; jl; jz; ret: glibc's clone and clone3, which two threads leave on different stacks.
  // Their CFI stops short of it.
  constexpr std::size_t kCloneTailBytes = 10;
  if (code.bytes.size() == kCloneTailBytes && code.bytes.starts_with("\x0f\x05\x48\x85\xc0\x7c"sv))
    find("\x74\x01\xc3"sv, -5, 3, make_rule(SKL_RULE_CLONE, 8, {.ra = -8}));
}

}  // namespace skewless::unwind
