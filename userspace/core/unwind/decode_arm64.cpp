// Encodings are those of the Arm Architecture Reference Manual, under "A64 instruction set encoding".
// Capstone 4 cannot serve here: it does not know the returns and branches with pointer authentication, and linking it
// would add over 70,000 relocations to every start.
#include "core/unwind/cursor.h"
#include "core/unwind/instruction.h"

namespace skewless::unwind {
namespace {

constexpr std::int32_t kX29 = 29;
constexpr std::int32_t kX30 = 30;
constexpr std::int32_t kStackPointer = 31;

struct Word {
  std::uint32_t bits;

  bool is(std::uint32_t mask, std::uint32_t value) const { return (bits & mask) == value; }
  std::int32_t field(int lowest, int width) const {
    return static_cast<std::int32_t>(bits >> lowest & ((1U << width) - 1));
  }
  std::int32_t signed_field(int lowest, int width) const {
    return static_cast<std::int32_t>(bits << (32 - lowest - width)) >> (32 - width);
  }
  std::int32_t destination() const { return field(0, 5); }
  std::int32_t source() const { return field(5, 5); }
};

void describe_flow(Word word, Instruction& instruction) {
  const auto go = [&](Instruction::Flow flow, std::int64_t words) {
    instruction.flow = flow;
    instruction.target = instruction.address + static_cast<std::uint64_t>(words * 4);
  };
  if (word.is(0xfc000000, 0x14000000)) go(Instruction::jump, word.signed_field(0, 26));
  if (word.is(0xfc000000, 0x94000000)) go(Instruction::call, word.signed_field(0, 26));
  if (word.is(0xff000000, 0x54000000) || word.is(0x7e000000, 0x34000000))  // b.cond, cbz, cbnz
    go(Instruction::branch, word.signed_field(5, 19));
  if (word.is(0x7e000000, 0x36000000)) go(Instruction::branch, word.signed_field(5, 14));  // tbz, tbnz
  // br, blr and ret, each with or without authentication. The procedure linkage table jumps through x17.
  if (word.is(0xfeff0000, 0xd61f0000))
    instruction.flow = word.source() == 17 ? Instruction::linkage_jump : Instruction::computed_jump;
  if (word.is(0xfeff0000, 0xd63f0000)) instruction.flow = Instruction::call;
  if (word.is(0xffff0000, 0xd65f0000)) instruction.flow = Instruction::leave;
  if (word.is(0xffe0001f, 0xd4200000) || word.is(0xffff0000, 0)) instruction.flow = Instruction::trap;  // brk, udf
  if (word.bits == 0xd503201f) instruction.flow = Instruction::padding;
}

// A frame of more than 4 KiB is made by moving its size into x12 or x13, and subtracting that register.
struct Constant {
  std::int32_t name = -1;
  std::int32_t value = 0;
};

void describe_arithmetic(Word word, Constant& constant, Instruction& instruction) {
  using Change = Instruction::Change;
  const bool adds_constant = word.is(0xbf800000, 0x91000000);
  // In any other instruction, register 31 is the zero register.
  const bool may_write_sp = adds_constant || word.is(0xbfe00000, 0x8b200000) || word.is(0xff800000, 0x92000000);
  const std::int32_t written = word.destination();
  if (word.is(0xffe0001e, 0xd280000c))
    constant = {written, word.field(5, 16)};
  else if (written == constant.name)
    constant = {};
  if (word.is(0xbfe0ffff, 0x8b2063ff) && word.field(16, 5) == constant.name) {
    instruction.sp = {Change::add, word.field(30, 1) != 0 ? -constant.value : constant.value};
    return;
  }
  if (written != kX29 && (written != kStackPointer || !may_write_sp)) return;

  Change& change = written == kX29 ? instruction.fp : instruction.sp;
  change = {word.bits == 0xd280001d ? Change::zero : Change::unknown};  // mov x29, #0
  if (adds_constant && (word.source() == kX29 || word.source() == kStackPointer)) {
    const std::int32_t size = word.field(10, 12) << (12 * word.field(22, 1));
    change = {word.source() == written ? Change::add : Change::other_plus, word.field(30, 1) != 0 ? -size : size};
  }
}

void describe_memory_access(Word word, Instruction& instruction) {
  const bool is_vector = word.field(26, 1) != 0;
  const bool is_load = word.field(22, 1) != 0;
  const bool is_pair = word.is(0x3a000000, 0x28000000);
  const bool is_unscaled = word.is(0x3b200000, 0x38000000);
  constexpr std::int32_t kPostIndex = 1;
  constexpr std::int32_t kPreIndex = 3;
  std::int32_t offset = word.field(10, 12) * 8;
  std::int32_t indexing = 0;
  if (is_pair) {
    offset = word.signed_field(15, 7) * (4 << (is_vector ? word.field(30, 2) : word.field(31, 1)));
    indexing = word.field(23, 2);
  } else if (is_unscaled) {
    offset = word.signed_field(12, 9);
    indexing = word.field(10, 2);
  }
  const bool is_on_stack =
      word.source() == kStackPointer && (is_pair || is_unscaled || word.is(0x3b000000, 0x39000000));
  if (is_on_stack && (indexing == kPostIndex || indexing == kPreIndex)) {
    instruction.sp = {Instruction::Change::add, offset};
    offset = indexing == kPreIndex ? 0 : -offset;
  }
  if (is_vector) return;

  const auto transfer = [&](std::int32_t name, std::int32_t at) {
    if (name == kX29 && is_load) instruction.fp = {Instruction::Change::unknown};
    if (is_on_stack && (name == kX29 || name == kX30)) {
      (name == kX29 ? instruction.fp_transfer : instruction.link_transfer) = {
          is_load ? Instruction::Transfer::load : Instruction::Transfer::store, at};
    }
  };
  transfer(word.destination(), offset);
  if (is_pair) transfer(word.field(10, 5), offset + 8);
}

}  // namespace

void decode_arm64(const Code& code, std::vector<Instruction>& instructions) {
  Constant constant;
  for (std::size_t at = -code.start % 4; at + 4 <= code.bytes.size(); at += 4) {
    const Word word{Cursor(code.bytes.substr(at)).fixed<std::uint32_t>()};
    Instruction& instruction = instructions.emplace_back(Instruction{.address = code.start + at, .size = 4});
    if (word.is(0x1c000000, 0x10000000) || word.is(0x0e000000, 0x0a000000))
      describe_arithmetic(word, constant, instruction);
    else if (word.is(0x0a000000, 0x08000000))
      describe_memory_access(word, instruction);
    else
      describe_flow(word, instruction);
  }
}

}  // namespace skewless::unwind
