#include <algorithm>

#include "core/elf/bytes.h"
#include "core/unwind/inference.h"
#include "core/unwind/patches.h"

namespace skewless::unwind {
namespace {

constexpr std::string_view kSystemStack = "runtime.systemstack";
constexpr std::string_view kMoreStack = "runtime.morestack";
constexpr std::string_view kCgoCall = "runtime.asmcgocall";
// It leaves its goroutine, which may then run elsewhere, so it is the base of the scheduler's stack.
constexpr std::string_view kSchedulerCall = "runtime.mcall";

// Where the thread's current goroutine is found, which differs with the version and the linker.
struct CurrentGoroutine {
  std::int32_t in_tls;     // the running g
  std::int32_t in_thread;  // m.curg
};

// systemstack goes back by these. In a shared library the first is known only once that is loaded.
std::optional<CurrentGoroutine> find_current_goroutine(const Code& code) {
  constexpr char kFs = 0x64;
  constexpr std::int32_t kThreadInGoroutine = 48;
  std::vector<Instruction> all;
  decode_x86(code, all);
  const auto bytes_of = [&](const Instruction& one) { return code.bytes.substr(one.address - code.start, one.size); };
  const auto from_tls = std::ranges::find_if(all, [&](const Instruction& one) { return bytes_of(one)[0] == kFs; });
  const auto to_thread = std::ranges::adjacent_find(all, [](const Instruction& one, const Instruction& next) {
    return one.move.kind == Instruction::Move::load && one.move.offset == kThreadInGoroutine &&
           next.move.kind == Instruction::Move::load && next.move.base == one.move.name;
  });
  if (from_tls == all.end() || to_thread == all.end()) return std::nullopt;
  // mov rax, fs:[n]; or mov rcx, n and then mov rax, fs:[rcx]
  const bool is_direct = from_tls->size == 9 || from_tls == all.begin();
  const std::string_view with_offset = bytes_of(from_tls[is_direct ? 0 : -1]);
  if (with_offset.size() < 7 || (!is_direct && !with_offset.starts_with("\x48\xc7"))) return std::nullopt;
  return CurrentGoroutine{elf::load<std::int32_t>(with_offset, with_offset.size() - 4), to_thread[1].move.offset};
}

// Instructions that run on the other stack: from a write to the stack pointer, to the first that follows a call.
struct Stretch {
  ElfAddress start = 0;
  ElfAddress call = 0;
  ElfAddress end = 0;
  std::int32_t first_reloaded = 0;  // the slot that is read first after the call
};

std::vector<Stretch> find_stretches(const Code& code) {
  constexpr std::uint8_t kSp = 7;
  std::vector<Instruction> all;
  decode_x86(code, all);
  const ElfAddress end = code.start + code.bytes.size();
  std::vector<Stretch> stretches;
  for (const Instruction& one : all) {
    const ElfAddress next = one.address + one.size;
    const bool writes_sp = one.sp.kind == Instruction::Change::unknown;
    if (stretches.empty() || stretches.back().end != end) {
      const bool lowers_sp = one.move.kind == Instruction::Move::address && one.move.name == kSp;
      if (writes_sp || lowers_sp) stretches.push_back({.start = next, .call = end, .end = end});
    } else if (Stretch& open = stretches.back(); open.call == end) {
      if (one.flow == Instruction::call) open.call = one.address;
    } else if (writes_sp) {
      open.end = next;
    } else if (open.first_reloaded == 0 && one.move.kind == Instruction::Move::load && one.move.base == kSp) {
      open.first_reloaded = one.move.offset;
    }
  }
  return stretches;
}

// A function that keeps a frame pointer into the goroutine's stack needs no more than that.
bool cross_by_frame_pointer(const Code& code, std::vector<Patch>& patches) {
  std::vector<Row> rows = infer_rows({&code, 1}, 0, kX86);
  const std::size_t before = patches.size();
  for (std::size_t i = 0; i + 1 < rows.size(); ++i) {
    if (rows[i].rule.kind != SKL_RULE_FP) continue;
    rows[i].rule.kind = SKL_RULE_OTHER_STACK;
    patches.push_back({rows[i].start, rows[i + 1].start, rows[i].rule});
  }
  return patches.size() != before;
}

}  // namespace

bool is_known_go_switch(std::string_view name) {
  return name == kSystemStack || name == kMoreStack || name == kCgoCall || name == kSchedulerCall;
}

void patch_go_switches(std::span<const GoStackSwitch> functions, const Machine& machine, std::vector<Patch>& patches) {
  const skl_rule unsupported = make_rule(SKL_RULE_UNSUPPORTED);
  const auto system_stack = std::ranges::find(functions, kSystemStack, &GoStackSwitch::name);
  const auto current =
      system_stack == functions.end() || machine.is_arm64 ? std::nullopt : find_current_goroutine(system_stack->code);
  const auto resume = [&](std::int64_t frame_bytes) {
    if (!current) return unsupported;
    return make_rule(SKL_RULE_GOROUTINE, current->in_tls, {.ra = frame_bytes, .fp = current->in_thread});
  };
  for (const auto& [name, code, frame_bytes] : functions) {
    const skl_rule otherwise = name == kSchedulerCall ? make_rule(SKL_RULE_END) : unsupported;
    if (machine.is_arm64) {
      patches.push_back({code.start, code.start + code.bytes.size(), otherwise});
      continue;
    }
    if ((name == kSystemStack || !is_known_go_switch(name)) && cross_by_frame_pointer(code, patches)) continue;
    const std::vector<Stretch> stretches = find_stretches(code);
    for (const auto& [start, call, end, first_reloaded] : stretches) {
      if (name == kCgoCall) {
        // Its second way is for a caller that is on the thread's stack already.
        patches.push_back({start, call, start == stretches.front().start ? resume(frame_bytes) : unsupported});
        patches.push_back({call, end, make_rule(SKL_RULE_CGO_CALL, stretches.front().first_reloaded, {frame_bytes})});
      } else if (name == kSystemStack || name == kMoreStack) {
        patches.push_back({start, end, resume(name == kMoreStack ? 0 : frame_bytes)});
      } else {
        patches.push_back({start, end, otherwise});
      }
    }
  }
}

}  // namespace skewless::unwind
