#include "core/unwind/repair.h"

#include <algorithm>
#include <optional>
#include <set>

#include "core/unwind/frame_facts.h"
#include "core/unwind/frame_state.h"

namespace skewless::unwind {
namespace {

constexpr std::uint64_t kLargestRepaired = 128 * kKiB;
// Less has no room for a loop between its pushes and pops.
constexpr std::uint64_t kSmallestSuspectLeaf = 32;

skl_rule entry_rule() { return make_rule(SKL_RULE_SP, 8, {.ra = -8}); }
bool is_entry_rule(skl_rule rule) { return bits_of(rule) == bits_of(entry_rule()); }
bool has_only_frame_record(std::span<const Row> rows) { return rows.size() == 1 && rows[0].rule.kind == SKL_RULE_FP; }

class Repair {
 public:
  Repair(std::span<const Row> rows, const Code& function)
      : is_uniform_(rows.size() == 1), is_interpreter_(is_interpreter(rows, function.bytes.size())) {
    decode_x86(function, code_);
    auto row = rows.begin();
    for (const Instruction& instruction : code_) {
      while (row + 1 != rows.end() && row[1].start <= instruction.address) ++row;
      given_.push_back(row->rule);
    }
    facts_.resize(code_.size());
    is_settled_.resize(code_.size());
    steps_left_ = kStepsPerInstruction * code_.size();
    if (is_interpreter_) at_computed_jumps_.emplace_back(rows[0].rule);
  }

  std::vector<Row> run() {
    const FrameFacts at_entry(entry_rule());
    if (!is_interpreter_) guess(0, at_entry, is_uniform_);
    for (const Instruction& instruction : code_) {
      if (instruction.flow != Instruction::call) continue;
      if (const auto target = instruction_at(code_, instruction.target)) guess(*target, at_entry, false);
    }
    // What no path has reached is a case of a switch, or is entered from outside. Sound CFI is believed there.
    bool is_wrong = false;
    for (std::size_t i = 0; i < code_.size(); ++i) is_wrong |= correction(i).has_value();
    for (std::size_t i = 0; (is_wrong || is_interpreter_) && i < code_.size(); ++i) {
      if (!begins_block(i)) continue;
      for (const FrameFacts& facts : std::vector(at_computed_jumps_)) guess(i, facts, false);
      guess(i, at_entry, false);
    }

    // Where one rule is given for a function that moves its stack pointer, that rule says nothing.
    const bool is_void = is_uniform_ && is_entry_rule(given_[0]) && (is_wrong || moves_sp_unproved_);
    std::vector<Row> rows;
    for (std::size_t i = 0; i < code_.size(); ++i) {
      const bool is_proved = is_settled_[i] && facts_[i]->rule();
      const skl_rule rule = is_void && !is_proved ? make_rule(SKL_RULE_UNSUPPORTED) : correction(i).value_or(given_[i]);
      append_row(rows, code_[i].address, rule);
    }
    return rows;
  }

 private:
  static constexpr std::size_t kStepsPerInstruction = 64;
  static constexpr std::size_t kMostSwitchFrames = 3;

  bool begins_block(std::size_t i) const {
    if (code_[i].flow == Instruction::padding || code_[i].flow == Instruction::trap) return false;
    return i == 0 || code_[i - 1].flow >= Instruction::jump || code_[i - 1].flow == Instruction::padding ||
           code_[i - 1].flow == Instruction::call;
  }

  // The CFI names the register that is about to be the stack pointer, as where an exception lands.
  bool switches_stack(std::size_t i) const {
    const Instruction::Move& move = code_[i].move;
    return given_[i].kind == SKL_RULE_REGISTER && move.kind == Instruction::Move::address && move.name == kX86.sp &&
           move.base == given_[i].bx_slot && move.offset == 0;
  }

  std::optional<skl_rule> correction(std::size_t i) const {
    // An outermost frame is declared so, whatever its code does.
    if (!is_settled_[i] || given_[i].kind == SKL_RULE_END || facts_[i]->confirms(given_[i])) return std::nullopt;
    // longjmp loads the registers of another frame before it leaves its own.
    if (given_[i].kind == SKL_RULE_UNSUPPORTED && !facts_[i]->can_restore_caller()) return std::nullopt;
    if (switches_stack(i)) return std::nullopt;
    const std::optional<skl_rule> rule = facts_[i]->rule();
    // A copy of the stack pointer in a register serves only the sampled frame, so it displaces no rule that may hold.
    const bool cannot_be_checked = given_[i].kind == SKL_RULE_DEREF_FP || given_[i].kind == SKL_RULE_DEREF_INDEXED;
    return rule && cannot_be_checked && rule->kind == SKL_RULE_REGISTER ? std::nullopt : rule;
  }

  // Follows every path from `start` until the facts change no more, and keeps them if they hold and are borne out.
  void guess(std::size_t start, const FrameFacts& facts, bool is_certain) {
    if (is_settled_[start]) return;
    visited_.clear();
    pending_.clear();
    is_borne_out_ = false;
    bool holds = reach(start, facts);
    while (holds && !pending_.empty()) holds = follow(pending_.extract(pending_.begin()).value());
    for (const std::size_t i : visited_) holds = holds && check_exit(i);

    const bool is_kept = holds && (is_borne_out_ || is_certain);
    for (const std::size_t i : visited_) {
      moves_sp_unproved_ |= is_certain && facts_[i]->sp_depth() != 8;
      // In an interpreter, code that one path reaches with a lost frame has others that lead to it.
      is_settled_[i] = is_kept && (!is_interpreter_ || facts_[i]->rule());
      if (!is_settled_[i]) facts_[i].reset();
      if (is_settled_[i] && code_[i].flow == Instruction::computed_jump) note_switch(*facts_[i]);
    }
  }

  void note_switch(const FrameFacts& facts) {
    if (is_interpreter_ || facts.sp_depth() == 8 || at_computed_jumps_.size() == kMostSwitchFrames) return;
    if (std::ranges::find(at_computed_jumps_, facts) == at_computed_jumps_.end()) at_computed_jumps_.push_back(facts);
  }

  bool reach(std::size_t i, const FrameFacts& facts) {
    if (is_settled_[i]) {
      const std::optional<skl_rule> settled = facts_[i]->rule();
      if (!settled || !facts.rule()) return true;
      is_borne_out_ = true;
      return facts.sp_depth() == facts_[i]->sp_depth();
    }
    const std::optional<FrameFacts> before = facts_[i];
    if (!before) {
      visited_.push_back(i);
      facts_[i] = facts;
    }
    facts_[i]->meet(facts);
    if (facts_[i] != before) pending_.insert(i);
    return true;
  }

  bool follow(std::size_t i) {
    const Instruction& instruction = code_[i];
    const std::optional<FrameFacts> next = facts_[i]->after(instruction);
    if (!next || steps_left_ == 0) return false;
    --steps_left_;
    if (instruction.flow == Instruction::branch || instruction.flow == Instruction::jump) {
      const bool is_inside = instruction.target >= code_.front().address && instruction.target <= code_.back().address;
      const auto target = instruction_at(code_, instruction.target);
      if (is_inside && (!target || !reach(*target, *next))) return false;
    }
    if (instruction.flow >= Instruction::jump || i + 1 == code_.size()) return true;
    return never_returns(i) || reach(i + 1, *next);
  }

  // A call leaves the frame as it was. Where the CFI says otherwise, other code follows it.
  bool never_returns(std::size_t i) const {
    if (code_[i].flow != Instruction::call) return false;
    std::size_t next = i + 1;
    while (next + 1 < code_.size() && next < i + 8 && code_[next].flow == Instruction::padding) ++next;
    return bits_of(given_[i]) != bits_of(given_[next]);
  }

  bool check_exit(std::size_t i) {
    const std::optional<std::int32_t> depth = facts_[i]->sp_depth();
    if (!depth) return true;
    if (code_[i].flow == Instruction::leave) {
      is_borne_out_ = true;
      return *depth == 8;
    }
    // An interpreter goes from one handler to the next in the frame that its one rule describes.
    if (code_[i].flow == Instruction::computed_jump && is_interpreter_) {
      is_borne_out_ = true;
      return *depth == given_[i].cfa_offset;
    }
    return true;
  }

  bool is_uniform_;
  bool is_interpreter_;
  std::vector<Instruction> code_;
  std::vector<skl_rule> given_;
  std::vector<std::optional<FrameFacts>> facts_;  // before each instruction
  std::vector<bool> is_settled_;
  std::vector<FrameFacts> at_computed_jumps_;
  std::size_t steps_left_ = 0;
  bool moves_sp_unproved_ = false;

  // The guess that is being followed.
  std::set<std::size_t> pending_;
  std::vector<std::size_t> visited_;
  bool is_borne_out_ = false;
};

}  // namespace

bool is_interpreter(std::span<const Row> rows, std::uint64_t function_bytes) {
  return rows.size() == 1 && rows[0].rule.kind == SKL_RULE_SP && rows[0].rule.cfa_offset > 8 &&
         function_bytes >= kSmallestInterpreter;
}

bool rows_are_suspect(std::span<const Row> rows, std::uint64_t function_bytes) {
  if (function_bytes > kLargestRepaired) return false;
  if (!is_entry_rule(rows[0].rule)) return is_interpreter(rows, function_bytes) || has_only_frame_record(rows);
  if (rows.size() == 1) return function_bytes >= kSmallestSuspectLeaf;
  // GCC realigns a stack by way of a register too, and then has a rule that nothing else uses.
  const auto has = [&](auto is_wanted) {
    return std::ranges::any_of(rows, [&](const Row& row) { return is_wanted(row.rule.kind); });
  };
  return has([](auto kind) { return kind != SKL_RULE_SP && kind != SKL_RULE_FP; }) &&
         !has([](auto kind) { return kind == SKL_RULE_DEREF_FP || kind == SKL_RULE_PLT || kind == SKL_RULE_END; });
}

// A function with one rule claims never to move the stack pointer. One that does must also put it back.
bool code_is_suspect(std::span<const Row> rows, const Code& function) {
  // A cold part is entered with its frame made, but not a function that begins: push %rbp; mov %rsp, %rbp
  if (has_only_frame_record(rows)) return function.bytes.starts_with("\x55\x48\x89\xe5");
  if (rows.size() > 1 || !is_entry_rule(rows[0].rule)) return true;
  const auto byte = [&](std::size_t at) { return static_cast<std::uint8_t>(function.bytes[at]); };
  for (std::size_t at = 0; at + 2 < function.bytes.size(); ++at) {
    const std::uint8_t first = byte(at), second = byte(at + 1), third = byte(at + 2);
    // pop or leave; then ret, rep ret, vzeroupper or another pop
    const auto is_pop = [](std::uint8_t opcode) { return (opcode & 0xf8) == 0x58 || opcode == 0xc9; };
    if (is_pop(second) && third == 0xc3) return true;
    if (is_pop(first) &&
        ((second == 0xf3 && third == 0xc3) || (second == 0xc5 && third == 0xf8) || (second == 0x41 && is_pop(third))))
      return true;
    if ((first & 0xfa) != 0x48) continue;  // of 64 bits, or with another register than rsp
    const bool adds = first == 0x48 && (second == 0x81 || second == 0x83) && (third == 0xc4 || third == 0xec);
    const bool loads = first <= 0x49 && (second == 0x8d || second == 0x8b) && (third & 0x38) == 0x20;
    const bool copies = first % 2 == 0 && second == 0x89 && (third & 0xc7) == 0xc4;
    if (adds || loads || copies) return true;
  }
  return false;
}

std::vector<Row> repair_rows(std::span<const Row> rows, const Code& function) { return Repair(rows, function).run(); }

}  // namespace skewless::unwind
