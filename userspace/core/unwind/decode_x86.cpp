#include <Zydis/Decoder.h>

#include <array>
#include <optional>
#include <span>

#include "core/unwind/instruction.h"

namespace skewless::unwind {
namespace {

using Operands = std::span<const ZydisDecodedOperand>;

bool is_register(const ZydisDecodedOperand& operand, ZydisRegister name) {
  return operand.type == ZYDIS_OPERAND_TYPE_REGISTER && operand.reg.value == name;
}

bool is_offset_from(const ZydisDecodedOperand& operand, ZydisRegister base) {
  return operand.type == ZYDIS_OPERAND_TYPE_MEMORY && operand.mem.base == base &&
         operand.mem.index == ZYDIS_REGISTER_NONE;
}

std::int32_t displacement(const ZydisDecodedOperand& operand) {
  return static_cast<std::int32_t>(operand.mem.disp.value);
}

Instruction::Flow flow_of(const ZydisDecodedInstruction& decoded, Operands operands) {
  switch (decoded.mnemonic) {
    case ZYDIS_MNEMONIC_NOP: return Instruction::padding;
    case ZYDIS_MNEMONIC_CALL: return Instruction::call;
    case ZYDIS_MNEMONIC_RET: return Instruction::leave;
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2: return Instruction::trap;
    case ZYDIS_MNEMONIC_JMP:
      if (operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE) return Instruction::jump;
      return is_offset_from(operands[0], ZYDIS_REGISTER_RIP) ? Instruction::linkage_jump : Instruction::computed_jump;
    default: return decoded.meta.category == ZYDIS_CATEGORY_COND_BR ? Instruction::branch : Instruction::next;
  }
}

std::optional<std::uint8_t> dwarf_number(ZydisRegister name) {
  constexpr std::array<std::uint8_t, 16> kByEncoding{0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
  if (name < ZYDIS_REGISTER_RAX || name > ZYDIS_REGISTER_R15) return std::nullopt;
  return kByEncoding[name - ZYDIS_REGISTER_RAX];
}

std::uint16_t registers_written(Operands all) {
  std::uint16_t written = 0;
  for (const ZydisDecodedOperand& operand : all) {
    if (operand.type != ZYDIS_OPERAND_TYPE_REGISTER || (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) == 0)
      continue;
    if (const auto name = dwarf_number(ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand.reg.value)))
      written |= static_cast<std::uint16_t>(1U << *name);
  }
  return written;
}

// What an instruction does to `self`, which is rsp or rbp, other than by pushing and popping.
Instruction::Change change_of(ZydisMnemonic mnemonic, Operands operands, ZydisRegister self, ZydisRegister other) {
  using Change = Instruction::Change;
  if ((registers_written(operands) >> *dwarf_number(self) & 1) == 0) return {};
  if (operands.size() != 2) return {Change::unknown};
  const ZydisDecodedOperand& source = operands[1];
  if (mnemonic == ZYDIS_MNEMONIC_XOR && is_register(source, operands[0].reg.value)) return {Change::zero};
  if (!is_register(operands[0], self)) return {Change::unknown};
  if (source.type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
    if (mnemonic == ZYDIS_MNEMONIC_ADD) return {Change::add, static_cast<std::int32_t>(source.imm.value.s)};
    if (mnemonic == ZYDIS_MNEMONIC_SUB) return {Change::add, static_cast<std::int32_t>(-source.imm.value.s)};
  }
  if (mnemonic == ZYDIS_MNEMONIC_MOV && is_register(source, other)) return {Change::other_plus};
  if (mnemonic == ZYDIS_MNEMONIC_LEA && is_offset_from(source, other))
    return {Change::other_plus, displacement(source)};
  if (mnemonic == ZYDIS_MNEMONIC_LEA && is_offset_from(source, self)) return {Change::add, displacement(source)};
  return {Change::unknown};
}

Instruction::Transfer transfer_of(const Instruction::Move& move, ZydisRegister name) {
  using Transfer = Instruction::Transfer;
  if (move.kind == Instruction::Move::address || move.name != dwarf_number(name) ||
      move.base != dwarf_number(ZYDIS_REGISTER_RSP))
    return {};
  return {move.kind == Instruction::Move::store ? Transfer::store : Transfer::load, move.offset};
}

Instruction::Move move_of(ZydisMnemonic mnemonic, Operands operands) {
  using Move = Instruction::Move;
  const auto register_of = [](const ZydisDecodedOperand& operand) {
    return operand.type == ZYDIS_OPERAND_TYPE_REGISTER ? operand.reg.value : ZYDIS_REGISTER_NONE;
  };
  const auto move = [](Move::Kind kind, ZydisRegister name, ZydisRegister base, std::int64_t offset) {
    const auto numbers = std::pair(dwarf_number(name), dwarf_number(base));
    if (!numbers.first || !numbers.second) return Move{};
    return Move{kind, *numbers.first, *numbers.second, static_cast<std::int32_t>(offset)};
  };
  const auto with_memory = [&](Move::Kind kind, const ZydisDecodedOperand& name, const ZydisDecodedOperand& memory) {
    if (!is_offset_from(memory, memory.mem.base)) return Move{};
    return move(kind, register_of(name), memory.mem.base, displacement(memory));
  };
  switch (mnemonic) {
    case ZYDIS_MNEMONIC_PUSH: return move(Move::store, register_of(operands[0]), ZYDIS_REGISTER_RSP, 0);
    case ZYDIS_MNEMONIC_POP: return move(Move::load, register_of(operands[0]), ZYDIS_REGISTER_RSP, -8);
    case ZYDIS_MNEMONIC_LEAVE: return move(Move::load, ZYDIS_REGISTER_RBP, ZYDIS_REGISTER_RSP, -8);
    case ZYDIS_MNEMONIC_LEA: return with_memory(Move::address, operands[0], operands[1]);
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_SUB:
      if (operands[1].type != ZYDIS_OPERAND_TYPE_IMMEDIATE) return {};
      return move(Move::address, register_of(operands[0]), register_of(operands[0]),
                  mnemonic == ZYDIS_MNEMONIC_ADD ? operands[1].imm.value.s : -operands[1].imm.value.s);
    case ZYDIS_MNEMONIC_MOV:
      if (operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY) return with_memory(Move::store, operands[1], operands[0]);
      if (operands[1].type == ZYDIS_OPERAND_TYPE_MEMORY) return with_memory(Move::load, operands[0], operands[1]);
      return move(Move::address, register_of(operands[0]), register_of(operands[1]), 0);
    default: return {};
  }
}

void describe(const ZydisDecodedInstruction& decoded, Operands operands, Instruction& instruction) {
  const ZydisMnemonic mnemonic = decoded.mnemonic;
  instruction.size = decoded.length;
  instruction.flow = flow_of(decoded, operands);
  const ElfAddress end = instruction.address + decoded.length;
  if (decoded.raw.imm[0].is_relative) instruction.target = end + decoded.raw.imm[0].value.u;

  instruction.sp = change_of(mnemonic, operands, ZYDIS_REGISTER_RSP, ZYDIS_REGISTER_RBP);
  instruction.fp = change_of(mnemonic, operands, ZYDIS_REGISTER_RBP, ZYDIS_REGISTER_RSP);
  instruction.move = move_of(mnemonic, operands);
  instruction.fp_transfer = transfer_of(instruction.move, ZYDIS_REGISTER_RBP);
  instruction.bx_transfer = transfer_of(instruction.move, ZYDIS_REGISTER_RBX);
  if (decoded.meta.category == ZYDIS_CATEGORY_PUSH) instruction.sp = {Instruction::Change::add, -8};
  if (decoded.meta.category == ZYDIS_CATEGORY_POP && instruction.sp.kind == Instruction::Change::none)
    instruction.sp = {Instruction::Change::add, 8};
  if (mnemonic == ZYDIS_MNEMONIC_ENTER) instruction.sp = instruction.fp = {Instruction::Change::unknown};
  if (mnemonic == ZYDIS_MNEMONIC_LEAVE) {
    instruction.sp = {Instruction::Change::other_plus, 8};
    instruction.fp = {Instruction::Change::unknown};
  }
}

}  // namespace

void decode_x86(const Code& code, std::vector<Instruction>& instructions) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  bool between_functions = true;
  for (std::size_t at = 0; at < code.bytes.size(); at += instructions.back().size) {
    Instruction& instruction = instructions.emplace_back(Instruction{code.start + at, 0, 1, Instruction::trap});
    // Linkers fill the space between sections with zeros, which would swallow the start of the next function.
    if (between_functions && code.bytes[at] == 0) continue;
    ZydisDecoderContext context;
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    if (ZYAN_FAILED(
            ZydisDecoderDecodeInstruction(&decoder, &context, &code.bytes[at], code.bytes.size() - at, &decoded)) ||
        ZYAN_FAILED(ZydisDecoderDecodeOperands(&decoder, &context, &decoded, operands, decoded.operand_count)))
      continue;
    describe(decoded, {operands, decoded.operand_count_visible}, instruction);
    instruction.written = registers_written({operands, decoded.operand_count});
    between_functions = instruction.flow >= Instruction::jump || instruction.flow == Instruction::padding;
  }
}

}  // namespace skewless::unwind
