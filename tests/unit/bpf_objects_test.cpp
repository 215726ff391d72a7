// Only the running kernel's verifier can be tried, so the objects are read for what Linux 5.15 would refuse.
#include <bpf/libbpf.h>
#include <doctest/doctest.h>

#include <filesystem>
#include <functional>
#include <map>
#include <set>

#include "core/base/files.h"
#include "core/elf/bytes.h"
#include "core/elf/elf_file.h"
#include "support/shell.h"

namespace skewless::test::bpf_objects_test {
namespace {

// The last of each kind in include/uapi/linux/bpf.h of Linux 5.15.
constexpr int kLastHelper = BPF_FUNC_task_pt_regs;
constexpr int kLastMapType = BPF_MAP_TYPE_TASK_STORAGE;
constexpr unsigned kLastMapFlag = BPF_F_INNER_MAP;
constexpr int kLastProgramType = BPF_PROG_TYPE_SYSCALL;
constexpr int kLastAttachType = BPF_PERF_EVENT;

constexpr int kMostCallFrames = 8;

using Findings = std::set<std::string>;

bool is_old(const bpf_insn& instruction) {
  const int operation = BPF_OP(instruction.code), mode = BPF_MODE(instruction.code);
  switch (BPF_CLASS(instruction.code)) {
    case BPF_LD: return instruction.src_reg <= BPF_PSEUDO_MAP_IDX_VALUE;
    case BPF_LDX:
    case BPF_ST: return mode == BPF_MEM;
    case BPF_STX: return mode == BPF_MEM || (mode == BPF_ATOMIC && instruction.imm <= BPF_CMPXCHG);
    // An offset makes a move or a division signed.
    case BPF_ALU: return instruction.off == 0 && operation <= BPF_END;
    case BPF_ALU64: return instruction.off == 0 && operation < BPF_END;
    case BPF_JMP: return operation <= BPF_JSLE && instruction.code != (BPF_JMP | BPF_JA | BPF_X);
    default: return operation != BPF_JA && operation <= BPF_JSLE;
  }
}

void read_code(std::string_view code, Findings& found) {
  for (std::size_t at = 0; at < code.size(); at += sizeof(bpf_insn)) {
    const auto instruction = elf::load<bpf_insn>(code, at);
    if (!is_old(instruction)) found.insert(fmt::format("instruction {:#04x}", instruction.code));
    if (instruction.code == (BPF_JMP | BPF_CALL) && instruction.src_reg == 0 && instruction.imm > kLastHelper)
      found.insert(fmt::format("helper {}", instruction.imm));
  }
}

// That kernel lets no tracing program call one of its functions.
void read_symbols(const elf::ElfFile& file, const elf::ElfFile::Section& table, Findings& found) {
  const std::string_view symbols = file.contents(table);
  for (std::size_t at = sizeof(Elf64_Sym); at < symbols.size(); at += sizeof(Elf64_Sym)) {
    const auto symbol = elf::load<Elf64_Sym>(symbols, at);
    const std::string name = elf_strptr(file.handle(), table.header.sh_link, symbol.st_name);
    const bool from_libbpf = name.starts_with("CONFIG_") || name.starts_with("LINUX_");
    if (symbol.st_shndx == SHN_UNDEF && !from_libbpf) found.insert("kernel symbol " + name);
  }
}

void read_map(bpf_map* map, Findings& found) {
  if (bpf_map__type(map) > kLastMapType) found.insert(fmt::format("map type {}", static_cast<int>(bpf_map__type(map))));
  if (bpf_map__map_flags(map) >= 2 * kLastMapFlag)
    found.insert(fmt::format("map flags {:#x}", bpf_map__map_flags(map)));
  if (bpf_map* inner = bpf_map__inner_map(map)) read_map(inner, found);
}

// The frames of the deepest chain of calls. A function is known by its section and its first instruction.
int call_depth(const elf::ElfFile& file) {
  const auto table = file.section(".symtab"), text = file.section(".text");
  if (!table || !text) return 1;
  const auto symbol_at = [&](std::size_t index) {
    return elf::load<Elf64_Sym>(file.contents(*table), index * sizeof(Elf64_Sym));
  };
  using Place = std::pair<std::size_t, std::uint64_t>;
  std::map<Place, Elf64_Sym> functions, relocated;
  for (std::size_t index = 0; index < table->header.sh_size / sizeof(Elf64_Sym); ++index)
    if (const Elf64_Sym symbol = symbol_at(index); ELF64_ST_TYPE(symbol.st_info) == STT_FUNC)
      functions[{symbol.st_shndx, symbol.st_value}] = symbol;
  std::map<std::size_t, std::string_view> contents;
  for (elf::ElfFile::Section section{}; (section.handle = elf_nextscn(file.handle(), section.handle)) != nullptr;) {
    gelf_getshdr(section.handle, &section.header);
    const std::string_view bytes = contents[elf_ndxscn(section.handle)] = file.contents(section);
    for (std::size_t at = 0; section.header.sh_type == SHT_REL && at < bytes.size(); at += sizeof(Elf64_Rel)) {
      const auto relocation = elf::load<Elf64_Rel>(bytes, at);
      relocated[{section.header.sh_info, relocation.r_offset}] = symbol_at(ELF64_R_SYM(relocation.r_info));
    }
  }

  std::map<Place, int> depths;
  const std::function<int(Place)> depth_of = [&](Place start) {
    if (depths.contains(start) || !functions.contains(start)) return depths[start];
    int deepest = 0;
    for (std::uint64_t at = start.second; at < start.second + functions[start].st_size; at += sizeof(bpf_insn)) {
      const auto call = elf::load<bpf_insn>(contents[start.first], at);
      if (call.code != (BPF_JMP | BPF_CALL) || call.src_reg != BPF_PSEUDO_CALL) continue;
      Place callee{start.first, at};
      if (const auto symbol = relocated.find(callee); symbol != relocated.end())
        callee = {symbol->second.st_shndx, symbol->second.st_value};
      callee.second += static_cast<std::uint64_t>(call.imm + 1) * sizeof(bpf_insn);
      deepest = std::max(deepest, depth_of(callee));
    }
    return depths[start] = deepest + 1;
  };
  int deepest = 0;
  for (const auto& function : functions) deepest = std::max(deepest, depth_of(function.first));
  return deepest;
}

Findings newer_than_5_15(const std::string& path) {
  Findings found;
  const Fd fd = open_regular(path);
  const auto file = elf::ElfFile::open(fd.get());
  REQUIRE(file);
  for (elf::ElfFile::Section section{}; (section.handle = elf_nextscn(file->handle(), section.handle)) != nullptr;) {
    gelf_getshdr(section.handle, &section.header);
    if ((section.header.sh_flags & SHF_EXECINSTR) != 0) read_code(file->contents(section), found);
    if (section.header.sh_type == SHT_SYMTAB) read_symbols(*file, section, found);
  }
  if (const int depth = call_depth(*file); depth > kMostCallFrames) found.insert(fmt::format("{} call frames", depth));

  const std::unique_ptr<bpf_object, void (*)(bpf_object*)> object(bpf_object__open(path.c_str()), bpf_object__close);
  REQUIRE(object);
  for (bpf_map* map = nullptr; (map = bpf_object__next_map(object.get(), map)) != nullptr;) read_map(map, found);
  for (bpf_program* program = nullptr; (program = bpf_object__next_program(object.get(), program)) != nullptr;)
    if (bpf_program__type(program) > kLastProgramType || bpf_program__expected_attach_type(program) > kLastAttachType)
      found.insert(fmt::format("program type {}", bpf_program__section_name(program)));
  return found;
}

std::string text_of(const Findings& found) {
  std::string text;
  for (const std::string& each : found) text += (text.empty() ? "" : ", ") + each;
  return text;
}

TEST_CASE("the BPF objects use no helper, map type or instruction that is newer than Linux 5.15") {
  std::set<std::string> names;
  for (const auto& entry :
       std::filesystem::directory_iterator(std::filesystem::path(skewless_path()).replace_filename("bpf"))) {
    if (entry.path().extension() != ".o") continue;
    INFO(entry.path().string());
    CHECK(text_of(newer_than_5_15(entry.path())) == "");
    names.insert(entry.path().filename());
  }
  CHECK(names.contains("sampler.o"));
}

TEST_CASE("that check finds each kind of thing that came after Linux 5.15") {
  const TempDir folder;
  // The instructions are given as numbers, since an older clang knows none of them.
  spit(folder / "new.c", R"c(
    #define SEC(name) __attribute__((section(name), used))
    struct { int (*type)[30]; int (*max_entries)[1]; int* value; } bloom_filter SEC(".maps");
    struct { int (*type)[29]; int (*map_flags)[1 << 13 | 1]; int* key; int* value; } task_storage SEC(".maps");
    extern void bpf_rcu_read_lock(void) __attribute__((section(".ksyms")));
    __attribute__((noinline)) long in_a_function(void) { return ((long (*)(void))175)() + ((long (*)(void))176)(); }
    #define CALLS(name, callee) __attribute__((noinline)) long name(void) { return callee() + 1; }
    CALLS(f8, in_a_function) static CALLS(f7, f8) static CALLS(f6, f7) CALLS(f5, f6) CALLS(f4, f5) CALLS(f3, f4)
    static CALLS(f2, f3)
    SEC("kprobe.multi") int program(void* context) {
      asm volatile(".quad 0x91, 0x800bf, 0x1003f, 0x10000000d7, 0x06, 0xe5, 0x100000000db");
      bpf_rcu_read_lock();
      return f2();
    })c");
  must("clang -target bpf -O2 -g -c new.c", folder.path());
  CHECK(text_of(newer_than_5_15(folder / "new.o")) ==
        "9 call frames, helper 176, instruction 0x06, instruction 0x3f, instruction 0x91, instruction 0xbf, "
        "instruction 0xd7, "
        "instruction 0xdb, instruction 0xe5, kernel symbol bpf_rcu_read_lock, map flags 0x2001, map type 30, "
        "program type kprobe.multi");
}

}  // namespace
}  // namespace skewless::test::bpf_objects_test
