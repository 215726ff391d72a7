// Tables against libdw's reading of the same CFI.
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <random>

#include "core/unwind/cfi.h"
#include "core/unwind/inference.h"
#include "replay/compiled_file.h"

namespace skewless::test::table_test {
namespace {

constexpr int kReturnColumn = SKL_ARM64 ? 30 : 16;

std::string loaded_library(const std::string& name) {
  return must(fmt::format("grep -om1 '/.*/{}.*' /proc/{}/maps | tr -d '\\n'", name, getpid()));
}

// One row, in words that both sides can be put into.
std::string words(const std::string& cfa, std::int64_t ra, std::int64_t fp, std::int64_t bx) {
  return fmt::format("cfa={} ra={} fp={} bx={}", cfa, ra, fp, SKL_ARM64 || bx < -256 ? 0 : bx);
}
std::string sum(std::int64_t dwarf_register, std::int64_t offset) {
  return fmt::format("r{}+{}", dwarf_register, offset);
}

std::string words_of(skl_rule rule) {
  const bool is_wide = rule.kind == SKL_RULE_WIDE_SP || rule.kind == SKL_RULE_WIDE_FP;
  const auto at = [&](std::int64_t slot) {
    return slot * 8 - (is_wide && slot != 0 ? rule.cfa_offset + SKL_WIDE_SLOT_BIAS : 0);
  };
  const auto with = [&](const std::string& cfa) {
    return words(cfa, at(rule.ra_slot), at(rule.fp_slot), at(rule.bx_slot));
  };
  switch (rule.kind) {
    case SKL_RULE_WIDE_SP:
    case SKL_RULE_SP: return with(sum(SKL_REGISTER_SP, rule.cfa_offset));
    case SKL_RULE_WIDE_FP:
    case SKL_RULE_FP: return with(sum(SKL_REGISTER_FP, rule.cfa_offset));
    case SKL_RULE_BX: return with(sum(SKL_REGISTER_BX, rule.cfa_offset));
    case SKL_RULE_REGISTER:
      return words(sum(rule.bx_slot, rule.cfa_offset), at(rule.ra_slot),
                   rule.fp_slot == SKL_SLOT_AT_FP ? 0 : at(rule.fp_slot), 0);
    case SKL_RULE_DEREF_FP: return with("*" + sum(SKL_REGISTER_FP, rule.cfa_offset));
    case SKL_RULE_DEREF_SP:
      return words(fmt::format("{}+*{}", at(rule.ra_slot), sum(SKL_REGISTER_SP, rule.cfa_offset)), -8, at(rule.fp_slot),
                   at(rule.bx_slot));
    case SKL_RULE_PLT: return with(fmt::format("plt{}", std::int64_t{rule.cfa_offset}));
    case SKL_RULE_SIGNAL: return "signal";
    case SKL_RULE_END: return "end";
    case SKL_RULE_UNSUPPORTED: return "unsupported";
    default: return "none";
  }
}

class LibdwRow {
 public:
  LibdwRow(Dwarf_CFI* cfi, ElfAddress address) {
    if (dwarf_cfi_addrframe(cfi, address, &frame_) == 0)
      return_column_ = dwarf_frame_info(frame_, nullptr, &end_, &is_signal_);
  }
  LibdwRow(const LibdwRow&) = delete;
  ~LibdwRow() { free(frame_); }

  explicit operator bool() const { return frame_ != nullptr; }
  ElfAddress end() const { return end_; }

  std::string text() const {
    if (is_signal_) return "signal";
    const Saved ra = saved(return_column_);
    if (ra.is_undefined) return "end";
    const bool in_link =
        ra.in_register == SKL_REGISTER_LINK || (SKL_ARM64 && ra.is_same && return_column_ == kReturnColumn);
    if ((ra.offset == 0 && !in_link) || saved(SKL_REGISTER_SP).offset != 0 || saved(SKL_REGISTER_SP).in_register >= 0)
      return "unsupported";

    Dwarf_Op* ops = nullptr;
    std::size_t count = 0;
    REQUIRE(dwarf_frame_cfa(frame_, &ops, &count) == 0);
    const auto number = [](Dwarf_Word word) { return static_cast<std::int64_t>(word); };
    std::int64_t bx = saved(SKL_REGISTER_BX).offset;
    std::string cfa;
    if (count == 1 && ops[0].atom == DW_OP_bregx) {
      cfa = sum(number(ops[0].number), number(ops[0].number2));
      if (ops[0].number != SKL_REGISTER_SP && ops[0].number != SKL_REGISTER_FP && ops[0].number != SKL_REGISTER_BX)
        bx = 0;
    } else if (count == 2 && ops[1].atom == DW_OP_deref) {
      cfa = "*" + sum(ops[0].atom - DW_OP_breg0, number(ops[0].number));
    } else if (count == 3 && ops[1].atom == DW_OP_deref && ops[2].atom == DW_OP_plus_uconst) {
      cfa = fmt::format("{}+*{}", ops[2].number, sum(ops[0].atom - DW_OP_breg0, number(ops[0].number)));
    } else if (count == 9 && ops[5].atom == DW_OP_ge) {
      cfa = fmt::format("plt{}", ops[4].atom - DW_OP_lit0);
    } else {
      return "unsupported";
    }
    return words(cfa, ra.offset, saved(SKL_REGISTER_FP).offset, bx);
  }

 private:
  struct Saved {
    bool is_undefined = false;
    bool is_same = false;
    std::int64_t offset = 0;
    int in_register = -1;
  };

  Saved saved(int column) const {
    std::array<Dwarf_Op, 3> room;
    Dwarf_Op* ops = nullptr;
    std::size_t count = 0;
    if (dwarf_frame_register(frame_, column, room.data(), &ops, &count) != 0) throw std::logic_error(dwarf_errmsg(-1));
    if (count == 0) return {.is_undefined = ops != nullptr, .is_same = ops == nullptr};
    if (ops[0].atom == DW_OP_regx) return {.in_register = static_cast<int>(ops[0].number)};
    if (count == 2 && ops[0].atom == DW_OP_call_frame_cfa && ops[1].atom == DW_OP_plus_uconst)
      return {.offset = static_cast<std::int64_t>(ops[1].number)};
    return {};
  }

  Dwarf_Frame* frame_ = nullptr;
  int return_column_ = 0;
  Dwarf_Addr end_ = 0;
  bool is_signal_ = false;
};

// Calls `visit` with the first and last address of every row that libdw finds, at any address of the file's code.
template <typename Visit>
void for_each_libdw_row(const elf::ElfFile& file, Visit visit) {
  const std::unique_ptr<Dwarf_CFI, int (*)(Dwarf_CFI*)> cfi(dwarf_getcfi_elf(file.handle()), dwarf_cfi_end);
  REQUIRE(cfi);
  for (const GElf_Phdr& load : file.segments()) {
    if (load.p_type != PT_LOAD || (load.p_flags & PF_X) == 0) continue;
    const auto data = file.section(".rodata").value().header.sh_addr;  // on arm64 it follows in the same segment
    const ElfAddress end = std::min(load.p_vaddr + load.p_filesz, data > load.p_vaddr ? data : UINT64_MAX);
    for (ElfAddress address = load.p_vaddr; address < end;) {
      const LibdwRow row(cfi.get(), address);
      if (row) visit(address, row.end() - 1, row.text());
      address = row ? row.end() : address + (SKL_ARM64 ? 4 : 1);
    }
  }
}

void check_against_libdw(const std::string& path, std::size_t least_rows) {
  INFO(path);
  const CompiledFile compiled(slurp(path));
  std::size_t rows = 0;
  std::size_t unsupported = 0;
  std::map<ElfAddress, std::string> differences;
  for_each_libdw_row(compiled.file(), [&](ElfAddress first, ElfAddress last, const std::string& expected) {
    ++rows;
    unsupported += expected == "unsupported";
    for (const ElfAddress address : {first, last}) {
      const std::string ours = words_of(compiled.rule_at(address));
      if (ours != expected) differences.emplace(first, fmt::format("{:#x}: {}, not {}", address, ours, expected));
    }
  });
  // glibc's __start_context ends a stack, although its CFI does not say so.
  if (differences.size() == 1) {
    const auto& [address, text] = *differences.begin();
    if (compiled.file().bytes(compiled.file().to_offset(address).value(), 3) == "\x48\x89\xdc" &&
        compiled.rule_at(address).kind == SKL_RULE_END)
      differences.clear();
  }
  INFO((differences.empty() ? "" : differences.begin()->second));
  CHECK(differences.size() == 0);
  CHECK(rows >= least_rows);
  CHECK(unsupported * 1000 <= rows);
}

TEST_CASE("the table agrees with libdw on every row of libc and libstdc++") {
  check_against_libdw(loaded_library("libc.so"), 10'000);
  check_against_libdw(loaded_library("libstdc++.so"), 10'000);
}

TEST_CASE("the table agrees with libdw on every row of cc1plus") {
  check_against_libdw(must("g++ -print-prog-name=cc1plus | tr -d '\\n'"), 300'000);
}

TEST_CASE("rules inferred from instructions alone agree with the compiler's CFI") {
  for (const char* library : {"libc.so", "libelf", "libdw"}) {
    const CompiledFile compiled(slurp(loaded_library(library)));
    const auto text = compiled.file().section(".text").value();
    const unwind::Code code{text.header.sh_addr, compiled.file().contents(text)};
    const auto rows = unwind::infer_rows({&code, 1}, 0, SKL_ARM64 ? unwind::kArm64 : unwind::kX86);
    std::vector<unwind::Instruction> instructions;
    (SKL_ARM64 ? unwind::decode_arm64 : unwind::decode_x86)(code, instructions);

    double total = 0;
    double right = 0;
    double wrong = 0;
    bool link_is_restored = false;  // GCC's CFI says so only at the end of an epilogue
    for (const unwind::Instruction& instruction : instructions) {
      const bool link_was_restored = link_is_restored;
      link_is_restored = instruction.link_transfer.kind == unwind::Instruction::Transfer::load ||
                         (link_is_restored && instruction.flow == unwind::Instruction::next);
      const skl_rule known = compiled.rule_at(instruction.address);
      if (instruction.flow == unwind::Instruction::padding || (known.kind != SKL_RULE_SP && known.kind != SKL_RULE_FP))
        continue;
      const skl_rule ours = std::ranges::upper_bound(rows, instruction.address, {}, &unwind::Row::start)[-1].rule;
      ++total;
      if (ours.kind == SKL_RULE_NO_INFO) continue;
      // A function with a frame record can be described from either register. Its slots must be the same.
      const bool same_cfa = ours.kind == known.kind
                                ? ours.cfa_offset == known.cfa_offset
                                : ours.kind != SKL_RULE_END &&
                                      (ours.kind == SKL_RULE_FP || known.kind == SKL_RULE_FP) && known.fp_slot != 0 &&
                                      (ours.fp_slot == known.fp_slot || ours.fp_slot == 0);
      ++(same_cfa && (ours.ra_slot == known.ra_slot || (ours.ra_slot == 0 && link_was_restored)) ? right : wrong);
    }
    MESSAGE(fmt::format("{}: {:.2f}% right, {:.3f}% wrong", library, 100 * right / total, 100 * wrong / total));
    CHECK(right / total > 0.95);
    CHECK(wrong / total < 0.002);
  }
}

TEST_CASE("a file without section headers has the same rules in its functions") {
  std::string image = slurp(loaded_library("libstdc++.so"));
  const CompiledFile whole(image);
  auto* header = reinterpret_cast<Elf64_Ehdr*>(image.data());
  header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
  const CompiledFile bare(image);

  const auto functions = unwind::function_ranges(whole.file());
  REQUIRE(functions.size() > 1000);
  CHECK(unwind::function_ranges(bare.file()).size() == functions.size());
  CHECK(std::ranges::all_of(functions, [&](const unwind::FunctionRange& function) {
    const ElfAddress middle = (function.start + function.end) / 2;
    return unwind::bits_of(bare.rule_at(middle)) == unwind::bits_of(whole.rule_at(middle));
  }));
}

// What the BPF program relies on when it searches a table.
bool is_well_formed(const unwind::Table& table) {
  const auto& words = table.words;
  if (table.blocks == 0) return words.empty();
  if (words.at(0) != table.blocks + 1 || words.at(table.blocks) != words.size() ||
      words.at(words[0]) >> SKL_ROW_RULE_BITS != 0 || words[1] == words[0])
    return false;
  for (std::uint32_t block = 0; block < table.blocks; ++block) {
    if (words[block] > words[block + 1]) return false;
    for (std::uint32_t row = words[block]; row < words[block + 1]; ++row) {
      if ((words[row] & SKL_ROW_RULE_MASK) >= SKL_MAX_RULES) return false;
      if (row > words[block] && words[row] >> SKL_ROW_RULE_BITS <= words[row - 1] >> SKL_ROW_RULE_BITS) return false;
    }
  }
  return true;
}

TEST_CASE("a damaged file gives a well-formed table") {
  const std::string sound = slurp(workload("hard_stacks"));
  const CompiledFile original(sound);
  REQUIRE(original.table().blocks > 0);
  std::vector<std::pair<std::size_t, std::size_t>> parts{{sizeof(Elf64_Ehdr), 8 * sizeof(Elf64_Phdr)}};
  for (const char* name : {".eh_frame", ".eh_frame_hdr", ".text"}) {
    const GElf_Shdr header = original.file().section(name).value().header;
    parts.emplace_back(header.sh_offset, header.sh_size);
  }
  std::mt19937 random(1);  // NOLINT(cert-msc51-cpp)
  for (int round = 0; round < 1000; ++round) {
    std::string image = sound;
    for (int damage = 0; damage < 12; ++damage) {
      const auto [start, size] = parts[random() % parts.size()];
      image[start + random() % size] = static_cast<char>(random());
    }
    if (round % 2 == 1)
      std::fill_n(&image[offsetof(Elf64_Ehdr, e_shoff)], 8, 0),
          std::fill_n(&image[offsetof(Elf64_Ehdr, e_shnum)], 4, 0);
    INFO("round ", round);
    REQUIRE(is_well_formed(CompiledFile(image).table()));
  }
}

TEST_CASE("a full rule set answers that the rule is unsupported") {
  std::array<skl_rule, 3> storage{};
  unwind::RuleSet rules(storage);
  CHECK(rules.number_of(unwind::make_rule(SKL_RULE_SP, 8)) == 2);
  CHECK((storage[rules.number_of(unwind::make_rule(SKL_RULE_SP, 16))].kind == SKL_RULE_UNSUPPORTED));
  CHECK(rules.number_of(unwind::make_rule(SKL_RULE_SP, 8)) == 2);
}

}  // namespace
}  // namespace skewless::test::table_test
