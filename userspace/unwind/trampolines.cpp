#include "unwind/trampolines.h"

#include <cstring>

#include "unwind/rule.h"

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
