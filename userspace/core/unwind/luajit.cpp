#include "core/unwind/luajit.h"

#include "core/unwind/cursor.h"

namespace skewless::unwind {
namespace {

using namespace std::string_view_literals;

// The interpreter lowers the stack pointer by this much before it enters a trace.
constexpr std::int64_t kUnderTrace = 16;

}  // namespace

void find_luajit_transitions(const Code& function, std::vector<Patch>& patches) {
  // lj_vm_exit_handler: push %r13; ...; lea 88(%rsp), %rbp; ...; sub $128, %rsp; ...; call lj_trace_exit; ...
  // lj_vm_exit_interp: lea 16(%rsp), %rcx; mov -8(%rcx), %r13; mov (%rcx), %r12; mov %rcx, %rsp
  constexpr auto kSaves = "\x41\x55\x41\x54\x41\x53\x41\x52\x41\x51\x41\x50\x57\x56\x55\x48\x8d\x6c\x24\x58"sv;
  constexpr auto kSavesVectors = "\x48\x81\xec\x80\x00\x00\x00"sv;
  constexpr auto kResumes = "\x48\x8d\x4c\x24\x10\x4c\x8b\x69\xf8\x4c\x8b\x21\x48\x89\xcc"sv;
  // sub $16, %rsp; mov %r12, 16(%rsp); mov %r13, 8(%rsp); jmp *%rax
  constexpr auto kEnters = "\x48\x83\xec\x10\x4c\x89\x64\x24\x10\x4c\x89\x6c\x24\x08\xff\xe0"sv;
  constexpr std::int64_t kSavedRegisters = 256;
  const std::size_t saves = function.bytes.find(kSaves);
  const std::size_t vectors = function.bytes.find(kSavesVectors, saves);
  const std::size_t resumes = function.bytes.find(kResumes, vectors);
  const std::size_t enters = function.bytes.find(kEnters);
  if (resumes == std::string_view::npos || enters == std::string_view::npos) return;
  const auto add = [&](std::size_t start, std::size_t end, std::int64_t least_bytes) {
    patches.push_back({function.start + start, function.start + end, make_rule(SKL_RULE_LUAJIT, least_bytes)});
  };
  add(saves, vectors + kSavesVectors.size(), kUnderTrace);
  add(vectors + kSavesVectors.size(), resumes, kUnderTrace + kSavedRegisters);
  add(resumes, resumes + kResumes.size(), kUnderTrace);
  add(enters + 4, enters + kEnters.size(), kUnderTrace);
}

// An area begins with a link to the next, its size, and the CIE through which errors unwind.
bool holds_luajit_traces(std::string_view header, std::uint64_t size) {
  Cursor cursor(header);
  const auto next = cursor.fixed<std::uint64_t>();
  const auto area_size = cursor.fixed<std::uint64_t>();
  return next % 4096 == 0 && area_size != 0 && area_size % 4096 == 0 && area_size <= size &&
         cursor.rest().starts_with("\x1c\0\0\0\0\0\0\0\x01zPR\0"sv);
}

skl_rule luajit_trace_rule() { return make_rule(SKL_RULE_LUAJIT, kUnderTrace); }

}  // namespace skewless::unwind
