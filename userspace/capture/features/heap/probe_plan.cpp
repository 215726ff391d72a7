#include "capture/features/heap/probe_plan.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "abi/heap_probes.h"
#include "capture/features/heap/probe_places.h"
#include "core/base/strings.h"
#include "core/elf/find_symbol.h"
#include "core/elf/gopclntab.h"
#include "core/elf/symbol_table.h"

namespace skewless::capture {
namespace {

using namespace std::string_view_literals;

// A file that has one of these has its own operator new too. Any other's only calls malloc.
constexpr std::array kOwnAllocators{"mallocx"sv, "je_mallocx"sv, "_rjem_mallocx"sv, "tc_malloc"sv, "mi_malloc"sv};
constexpr std::size_t kMostProbes = 256;

constexpr std::pair<std::string_view, skl_probe_role> kFunctions[] = {
    {"malloc", SKL_PROBE_MALLOC},
    {"free", SKL_PROBE_FREE},
    {"sdallocx", SKL_PROBE_FREE},
    {"mallocx", SKL_PROBE_MALLOC},
    {"calloc", SKL_PROBE_CALLOC},
    {"realloc", SKL_PROBE_REALLOC},
    {"memalign", SKL_PROBE_MEMALIGN},
    {"aligned_alloc", SKL_PROBE_MEMALIGN},
    {"posix_memalign", SKL_PROBE_POSIX_MEMALIGN},
    {"valloc", SKL_PROBE_MALLOC},
    {"pvalloc", SKL_PROBE_MALLOC},
    {"reallocarray", SKL_PROBE_REALLOCARRAY},
    {"rallocx", SKL_PROBE_REALLOC},
    {"zalloc", SKL_PROBE_MALLOC},
    {"malloc_aligned", SKL_PROBE_MALLOC},
    {"zalloc_aligned", SKL_PROBE_MALLOC},
    {"realloc_aligned", SKL_PROBE_REALLOC},
    {"dallocx", SKL_PROBE_FREE},
    {"cfree", SKL_PROBE_FREE},
    {"free_sized", SKL_PROBE_FREE},
    {"free_aligned_sized", SKL_PROBE_FREE},
    {"mmap", SKL_PROBE_MMAP},
    {"munmap", SKL_PROBE_MUNMAP},
    {"mremap", SKL_PROBE_MREMAP},
};
constexpr std::size_t kRankOfOperators = 1;

struct Function {
  unwind::FunctionRange range{};
  skl_probe_role role{};
  std::size_t rank = 0;
  bool may_throw = false;
};

bool has_function(const elf::ElfFile& file, std::string_view name, bool even_local) {
  const auto symbol = even_local ? elf::find_symbol(file, name) : elf::find_exported(file, name);
  return symbol && GELF_ST_TYPE(symbol->st_info) == STT_FUNC;
}

std::optional<Function> function_called(std::string_view name, bool with_operators) {
  if (with_operators && starts_with_any(name, {"_Znwm", "_Znam"}))
    return Function{.role = SKL_PROBE_MALLOC, .rank = kRankOfOperators, .may_throw = true};
  if (with_operators && starts_with_any(name, {"_ZdlPv", "_ZdaPv"}))
    return Function{.role = SKL_PROBE_FREE, .rank = kRankOfOperators};
  // Those of jemalloc, of Rust's build of it, of tcmalloc and of mimalloc.
  const bool has_prefix = take_prefix(name, {"je_", "_rjem_", "tc_", "mi_"});
  if (has_prefix && !with_operators) return std::nullopt;
  // Without mimalloc's prefix, these are names that any program may use.
  if (!has_prefix && (name == "zalloc" || name.ends_with("_aligned"))) return std::nullopt;
  // That of a C library only calls realloc.
  if (!with_operators && name == "reallocarray") return std::nullopt;
  const auto* found = std::ranges::find(kFunctions, name, [](const auto& entry) { return entry.first; });
  if (found == std::end(kFunctions)) return std::nullopt;
  return Function{.role = found->second, .rank = static_cast<std::size_t>(found - kFunctions)};
}

// The placement forms of new and delete have the same beginnings, and take no memory.
bool is_placement(std::string_view name) { return name.ends_with("mPv") || name.ends_with("PvS_"); }

template <typename Visit>
void for_each_function(const elf::SymbolTable& table, const Visit& visit) {
  GElf_Sym symbol;
  for (int i = 1; gelf_getsym(table.symbols, i, &symbol) != nullptr; ++i)
    if (symbol.st_shndx != SHN_UNDEF && GELF_ST_TYPE(symbol.st_info) == STT_FUNC)
      visit(table.name_of(symbol), unwind::FunctionRange{symbol.st_value, symbol.st_value + symbol.st_size});
}

std::vector<Function> allocator_functions(const elf::ElfFile& file, bool is_program) {
  const auto has = [&](std::string_view name) { return has_function(file, name, is_program); };
  const bool is_own = std::ranges::any_of(kOwnAllocators, has);
  // Programs define a malloc that only they call, too. To call a block live, there must be a free to see.
  if (!is_own && !(has("malloc") && has("free"))) return {};
  std::map<ElfAddress, Function> by_address;
  const auto add = [&](std::string_view name, unwind::FunctionRange range) {
    std::optional<Function> function = function_called(name, is_own);
    // A name with a dot is a part that the compiler has split off.
    if (!function || is_placement(name) || contains(name, ".")) return;
    function->range = range;
    Function& known = by_address.try_emplace(range.start, *function).first->second;
    known.may_throw |= function->may_throw;
    known.rank = std::min(known.rank, function->rank);
  };
  for_each_function(elf::SymbolTable::dynamic(file), add);
  if (is_program) for_each_function(elf::SymbolTable::full(file), add);
  std::vector<Function> functions;
  functions.reserve(by_address.size());
  for (const auto& [address, function] : by_address) functions.push_back(function);
  std::ranges::stable_sort(functions, {}, &Function::rank);
  return functions;
}

// By DWARF's numbers for x86-64.
std::uint16_t arguments_of(skl_probe_role role) {
  constexpr std::uint16_t kRbx = 1 << 3, kRcx = 1 << 2, kRdx = 1 << 1, kRdi = 1 << 5, kRsi = 1 << 4;
  switch (role) {
    case SKL_PROBE_MALLOC:
    case SKL_PROBE_FREE: return kRdi;
    case SKL_PROBE_CALLOC:
    case SKL_PROBE_MEMALIGN:
    case SKL_PROBE_REALLOC: return kRdi | kRsi;
    case SKL_PROBE_GO_SAMPLE:
    case SKL_PROBE_GO_SPAN: return kRbx | kRcx;
    default: return kRdi | kRsi | kRdx | kRcx;
  }
}

class Planner {
 public:
  Planner(const elf::ElfFile& file, std::uint8_t event) : file_(file), event_(event) {}

  // Gives the place.
  ProbePlace add_entry(std::vector<kernel::Uprobe>& to, unwind::FunctionRange function, skl_probe_role role,
                       bool asks_for_return = false) const {
    const ProbePlace place =
        place_at_entry(file_, function, arguments_of(role), role == SKL_PROBE_GO_SAMPLE || role == SKL_PROBE_GO_SPAN);
    add(to, place, role, function.end - place.address, asks_for_return);
    return place;
  }

  void add(std::vector<kernel::Uprobe>& to, ProbePlace place, skl_probe_role role, std::uint64_t bytes_after = 0,
           bool asks_for_return = false) const {
    skl_probe probe{};
    probe.event = event_;
    probe.role = role;
    probe.is_stepped = place.is_stepped;
    probe.asks_for_return = asks_for_return;
    probe.bytes_after = static_cast<__u32>(bytes_after);
    if (const auto offset = file_.to_offset(place.address))
      to.push_back({*offset, probe.cookie, role == SKL_PROBE_RETURNED});
  }

 private:
  const elf::ElfFile& file_;
  const std::uint8_t event_;
};

std::optional<elf::ElfFile> open_64_bit(const Fd& file) {
  std::optional<elf::ElfFile> elf = elf::ElfFile::open(file.get());
  if (elf && elf->header().e_ident[EI_CLASS] != ELFCLASS64) return std::nullopt;
  return elf;
}

// From JDK 10, the JVM calls these whenever an allocation has left the fast path, whether or not JFR records.
void plan_hotspot(const elf::ElfFile& file, const Planner& planner, ManagedPlan& plan) {
  plan.runtime = ManagedPlan::Runtime::hotspot;
  for_each_function(elf::SymbolTable::full(file), [&](std::string_view name, unwind::FunctionRange range) {
    if (contains(name, ".") || plan.probes.allocations.size() == kMostProbes) return;
    if (name.starts_with("_ZN11AllocTracer27send_allocation_in_new_tlabEP5Klass"))
      planner.add_entry(plan.probes.allocations, range, SKL_PROBE_JAVA_BUFFER);
    if (name.starts_with("_ZN11AllocTracer28send_allocation_outside_tlabEP5Klass"))
      planner.add_entry(plan.probes.allocations, range, SKL_PROBE_JAVA_OUTSIDE);
  });
}

void plan_go(const elf::ElfFile& file, const elf::GoTable& table, const Planner& planner, ManagedPlan& plan) {
  plan.runtime = ManagedPlan::Runtime::go;
  // Before that, arguments were passed on the stack.
  if (table.layout() < elf::GoTable::Layout::go1_18) return;
  for (std::size_t index = 0; index < table.size() && plan.probes.allocations.size() < kMostProbes; ++index) {
    const elf::GoTable::Function function = table.function(index);
    const unwind::FunctionRange range{function.entry, function.end};
    if (function.name == "runtime.profilealloc")
      planner.add_entry(plan.probes.allocations, after_go_stack_check(file, range), SKL_PROBE_GO_SAMPLE);
    if (function.name == "runtime.(*gcControllerState).update" && plan.go_spans.is_empty())
      planner.add_entry(plan.go_spans.allocations, after_go_stack_check(file, range), SKL_PROBE_GO_SPAN);
    if (function.name == "runtime.(*mcache).allocLarge") plan.go_total = last_counter_in(file, range);
    // The linker turns sampling off unless the program can read the samples.
    plan.go_samples |= function.name == "runtime.MemProfile" || function.name == "runtime.memProfileInternal";
  }
  if (!plan.go_samples) plan.probes = plan.go_spans;
  if (const auto rate = plan.go_samples ? elf::find_symbol(file, "runtime.MemProfileRate") : std::nullopt)
    plan.go_rate = rate->st_value;
}

}  // namespace

AllocatorPlan plan_allocator(const std::shared_ptr<Fd>& file, std::uint8_t event, bool is_program,
                             bool may_probe_returns) {
  const std::optional<elf::ElfFile> elf = open_64_bit(*file);
  const std::vector<Function> functions = elf ? allocator_functions(*elf, is_program) : std::vector<Function>();
  if (!elf || functions.empty()) return {};
  const std::vector<unwind::FunctionRange> ranges = unwind::function_ranges(*elf);
  const Planner planner(*elf, event);
  AllocatorPlan plan{{file}};
  std::set<ElfAddress> exits;
  for (const Function& function : functions) {
    if (plan.probes.allocations.size() + plan.probes.frees.size() > kMostProbes) return {};
    const bool only_allocates = function.role < SKL_PROBE_REALLOC;
    const bool only_frees = function.role == SKL_PROBE_FREE || function.role == SKL_PROBE_MUNMAP;
    // A return probe replaces the return address, and an exception that met that would end the program.
    const bool by_return = !only_frees && may_probe_returns && !function.may_throw;
    std::vector<kernel::Uprobe>& probes = only_allocates ? plan.probes.allocations : plan.probes.frees;
    const ProbePlace entry = planner.add_entry(probes, function.range, function.role, by_return);
    if (by_return && !kernel::has_uprobe_sessions()) planner.add(probes, entry, SKL_PROBE_RETURNED);
    const FunctionReach reach = reach_of(*elf, ranges, function.range);
    for (const ElfAddress exit : reach.returns)
      if (!only_frees && !by_return && exits.insert(exit).second)
        planner.add(plan.probes.allocations, {exit}, SKL_PROBE_EXIT);
    for (const auto [start, end] : reach.code)
      if (const auto offset = elf->to_offset(start); offset && function.role < SKL_PROBE_MMAP)
        plan.code.emplace_back(*offset, *offset + (end - start));
  }
  return plan;
}

ManagedPlan plan_managed(const std::shared_ptr<Fd>& file, std::uint8_t event) {
  ManagedPlan plan{.probes = {file}, .go_spans = {file}};
  const std::optional<elf::ElfFile> elf = open_64_bit(*file);
  if (!elf) return {};
  const Planner planner(*elf, event);
  if (elf::find_exported(*elf, "AsyncGetCallTrace"))
    plan_hotspot(*elf, planner, plan);
  else if (const auto table = elf::GoTable::find(*elf))
    plan_go(*elf, *table, planner, plan);
  return plan.runtime != ManagedPlan::Runtime::none ? plan : ManagedPlan{};
}

}  // namespace skewless::capture
