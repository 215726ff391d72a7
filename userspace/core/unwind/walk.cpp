#include "core/unwind/walk.h"

#include <skewless/stats.h>

#include <algorithm>
#include <cstring>

struct skl_memory {
  std::span<const skewless::unwind::StackRange> ranges;
  const skewless::unwind::CodeMemory& code;
};

static bool skl_read_word(skl_memory* memory, __u64 address, __u64* word) {
  for (const auto& [start, bytes] : memory->ranges) {
    if (bytes.size() < sizeof *word || address - start > bytes.size() - sizeof *word) continue;
    std::memcpy(word, bytes.data() + (address - start), sizeof *word);
    return true;
  }
  return false;
}

static bool skl_read_code(skl_memory* memory, void* to, __u32 bytes, __u64 address) {
  return memory->code.read(address, {static_cast<char*>(to), bytes});
}

static bool skl_is_code(skl_memory* memory, __u64 address) { return memory->code.holds(address); }
static bool skl_read_live(skl_memory*, __u64, __u64*) { return false; }
static __u64 skl_thread_pointer(skl_memory*) { return 0; }

#define SKL_READS_COPY
// The stack may be another machine's, so signatures are left to find_rule_of_signed.
#undef skl_strip_signature
#define skl_strip_signature(address) (address)
#include "abi/step.h"

namespace skewless::unwind {
namespace {

skl_rule replace_jit_rule(skl_memory& memory, const skl_frame& frame, skl_rule rule) {
  const Address callers = memory.code.jit_callers ? memory.code.jit_callers(skl_lookup_pc(&frame)) : 0;
  const std::uint64_t caller_bytes = skl_jit_caller_bytes(&memory, &frame, rule);
  Address slot = skl_first_jit_slot(&frame, rule);
  int word = SKL_JIT_OTHER_WORD;
  for (int left = static_cast<int>(rule.bx_slot) * SKL_JIT_WORDS_UNIT; left > 0; --left, slot += 8) {
    word = skl_try_jit_slot(&memory, slot, callers, caller_bytes);
    if (word != SKL_JIT_OTHER_WORD) break;
  }
  return skl_found_jit_rule(&frame, rule, slot, caller_bytes, word);
}

// For sampled code that cannot be read, as in a perf.data. If the frame pointer is its caller's, its return address
// lies below that, or in the link register.
bool may_hide_caller(skl_memory& memory, const skl_frame& frame) {
  char first = 0;
  if (frame.interrupted == 0 || memory.code.read(frame.pc, {&first, 1})) return false;
  constexpr Address kLargestFrame = 4 * kKiB;
  for (Address slot = frame.sp; slot < std::min<Address>(frame.fp, frame.sp + kLargestFrame); slot += sizeof slot)
    if (skl_holds_return_address(&memory, slot)) return true;
  return SKL_ARM64;
}

}  // namespace

std::uint32_t find_rule_number(std::span<const std::uint32_t> words, FileOffset first, std::uint32_t blocks,
                               FileOffset offset) {
  const std::uint64_t block = (offset - first) >> SKL_BLOCK_BITS;
  if (block >= blocks) return 0;
  const auto last_that_could_match =
      static_cast<std::uint32_t>(offset - first) << SKL_ROW_RULE_BITS | SKL_ROW_RULE_MASK;
  const auto after =
      std::upper_bound(words.begin() + words[block], words.begin() + words[block + 1], last_that_could_match);
  return after[-1] & SKL_ROW_RULE_MASK;
}

std::optional<skl_rule> find_rule_of_signed(skl_frame& frame, const FindRule& find_rule) {
  for (const int address_bits : {52, 48, 47, 42, 39, 36}) {
    const Address plain = frame.pc & ((Address{1} << address_bits) - 1);
    if (const std::optional<skl_rule> rule = find_rule(plain - 1)) {
      frame.pc = plain;
      return rule;
    }
  }
  return std::nullopt;
}

skl_stack_end walk(skl_frame frame, const skl_registers* sampled, std::span<const StackRange> stack,
                   const FindRule& find_rule, const CodeMemory& code, std::vector<Address>& frames,
                   std::vector<skl_frame>* visited) {
  SKEWLESS_STATS("unwind a snapshot");
  skl_memory memory{stack, code};
  // What a search finds may be the remains of a frame that has returned. Its callers then lead to no code.
  struct Search {
    skl_frame frame;
    skl_rule rule;
    std::size_t frames;
  };
  std::optional<Search> search;
  bool is_proved = true;
  const auto step = [&](skl_rule rule, const skl_registers* registers) {
    if (rule.kind == SKL_RULE_JIT) rule = replace_jit_rule(memory, frame, rule);
    if (skl_is_undescribed(rule) && skl_may_lack_frame(&frame, rule)) {
      skl_scan scan{};
      skl_begin_scan(&scan, frame.pc);
      int end = SKL_SCAN_GOES_ON;
      for (int i = 0; i < SKL_MOST_SCANNED && end == SKL_SCAN_GOES_ON; ++i) end = skl_scan_one(&memory, &scan);
      if (!skl_correct_rule(&memory, &frame, &scan, end, &rule) && may_hide_caller(memory, frame)) is_proved = false;
    }
    if (rule.kind != SKL_RULE_LUAJIT) return skl_step(&memory, &frame, rule, registers);
    skl_stack_end end = SKL_STEP_AGAIN;
    while (end == SKL_STEP_AGAIN) {
      search = {frame, rule, frames.size()};
      end = skl_step(&memory, &frame, rule, registers);
    }
    return end;
  };
  constexpr int kMostRetries = 8;
  int retries = 0;
  for (std::size_t depth = 0; frames.size() < SKL_MAX_FRAMES; ++depth) {
    std::optional<skl_rule> rule = find_rule(skl_lookup_pc(&frame));
    if (SKL_ARM64 && !rule && !frame.interrupted) rule = find_rule_of_signed(frame, find_rule);
    const Address pc = skl_lookup_pc(&frame);
    // The sampled instruction is a fact wherever it lies; a return address outside code is not a frame.
    if (rule || frames.empty()) {
      frames.push_back(pc);
      if (visited != nullptr) visited->push_back(frame);
    } else if (search) {
      if (visited != nullptr) visited->resize(visited->size() - (frames.size() - search->frames));
      frames.resize(search->frames);
      frame = search->frame;
      if (++retries > kMostRetries || skl_search_on(&frame) != SKL_STEP_AGAIN) return SKL_END_NO_UNWIND_INFO;
      rule = search->rule;
    }
    if (!rule) return SKL_END_BAD_RETURN_ADDRESS;
    const skl_stack_end end = step(*rule, skl_sees_registers(&frame, depth) ? sampled : nullptr);
    if (end != SKL_WALK_GOES_ON) return end == SKL_END_COMPLETE && !is_proved ? SKL_END_NO_UNWIND_INFO : end;
  }
  return SKL_END_DEPTH_LIMIT;
}

}  // namespace skewless::unwind
