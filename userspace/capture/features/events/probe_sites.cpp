// Where in a file a function begins.
#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <set>

#include "capture/features/events/event_spec.h"
#include "core/base/files.h"
#include "core/base/strings.h"
#include "core/base/text.h"
#include "core/elf/symbol_table.h"

namespace skewless::capture {
namespace {

// Removing a probe takes the kernel tens of milliseconds.
constexpr std::size_t kMostSites = 32;
// The demangler's time and stack grow with a name, which the file's owner chose.
constexpr std::size_t kLongestMangledName = 512;

template <typename Visit>
void for_each_function(const elf::ElfFile& file, const Visit& visit) {
  for (const elf::SymbolTable& table : {elf::SymbolTable::dynamic(file), elf::SymbolTable::full(file)}) {
    GElf_Sym symbol;
    for (int i = 1; gelf_getsym(table.symbols, i, &symbol) != nullptr; ++i) {
      const int type = GELF_ST_TYPE(symbol.st_info);
      if (symbol.st_shndx != SHN_UNDEF && (type == STT_FUNC || type == STT_GNU_IFUNC))
        visit(table.name_of(symbol), symbol);
    }
  }
}

std::string_view without_parameters(std::string_view name) {
  const std::size_t close = name.rfind(')');
  for (std::size_t at = close + 1, depth = 0; at-- > 0;) {
    if (name[at] == ')') ++depth;
    if (name[at] == '(' && --depth == 0) return name.substr(0, at);
  }
  return name;
}

// The identifier that a C++ name ends in, before any template arguments. Its mangled form holds it as it is.
std::string_view last_identifier(std::string_view name) {
  name = without_parameters(name);
  name = name.substr(0, std::min(name.find('<'), name.find("operator")));
  return name.substr(name.find_last_of(": ~") + 1);
}

// A name with a dot is a part or a copy that the compiler made, such as NAME.cold.
bool is_mangled_form(std::string_view mangled, std::string_view wanted, std::string_view identifier) {
  if (!mangled.starts_with("_Z") || mangled.size() > kLongestMangledName || !contains(mangled, identifier) ||
      contains(mangled, "."))
    return false;
  const std::unique_ptr<char, void (*)(void*)> plain(
      abi::__cxa_demangle(std::string(mangled).c_str(), nullptr, nullptr, nullptr), std::free);
  return plain && (wanted == plain.get() || wanted == without_parameters(plain.get()));
}

[[noreturn]] void fail_no_function(const elf::ElfFile& file, const std::string& path, const std::string& symbol) {
  constexpr std::size_t kMostCandidates = 200'000;
  std::vector<std::string> names;
  for_each_function(file, [&](std::string_view name, const GElf_Sym&) {
    if (name.size() <= 2 * symbol.size() + 2 && names.size() < kMostCandidates) names.push_back(printable(name));
  });
  throw UnknownEvent(fmt::format("{} defines no function '{}'.", path, symbol), symbol, std::move(names),
                     elf::SymbolTable::full(file).symbols == nullptr
                         ? "The file is stripped, so only those that 'nm -D' lists can be probed."
                         : "It may be inlined, or in a library; 'nm -C' lists the file's own.");
}

}  // namespace

ProbeSites find_probe_sites(const std::string& path, const std::string& symbol) {
  const auto fd = std::make_shared<Fd>(open_regular(path));
  if (!*fd)
    fail_usage("cannot open {}: {}. Check the path.", path, errno == EINVAL ? "not a regular file" : reason(errno));
  const std::optional<elf::ElfFile> file = elf::ElfFile::open(fd->get());
  if (!file) fail_usage("{} is not an ELF file. Name the program or library that holds the function.", path);

  const std::string_view identifier = last_identifier(symbol);
  std::set<FileOffset> offsets;
  for_each_function(*file, [&](std::string_view name, const GElf_Sym& entry) {
    if (name != symbol && !is_mangled_form(name, symbol, identifier)) return;
    if (GELF_ST_TYPE(entry.st_info) == STT_GNU_IFUNC)
      fail_usage(
          "'{}' in {} only chooses, at load time, the function that is called. Name that one, as a profile shows it.",
          symbol, path);
    if (const auto offset = file->to_offset(entry.st_value)) offsets.insert(*offset);
  });
  if (offsets.empty()) fail_no_function(*file, path, symbol);
  if (offsets.size() > kMostSites)
    fail_usage("{} has {} functions called '{}', and {} can be probed. Add the parameters, or give the mangled name.",
               path, offsets.size(), symbol, kMostSites);
  return {fd, {offsets.begin(), offsets.end()}};
}

}  // namespace skewless::capture
