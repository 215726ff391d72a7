#include "import/kernel_symbols.h"

#include <elf.h>
#include <sys/utsname.h>

#include <algorithm>
#include <charconv>

#include "base/files.h"
#include "elf/bytes.h"
#include "unwind/cursor.h"

namespace skewless::importing {
namespace {

constexpr std::string_view kKernelPath = "[kernel.kallsyms]";
constexpr std::size_t kLargestKallsyms = 64 * kMiB;
constexpr std::size_t kMostKernelRanges = 1 << 16;
constexpr std::size_t kLongestKernelName = 512;

std::string running_build_id() {
  const std::string notes = read_file("/sys/kernel/notes").value_or("");
  for (unwind::Cursor in(notes); !in.empty();) {
    const auto note = elf::load<Elf64_Nhdr>(in.take(sizeof(Elf64_Nhdr)), 0);
    const std::string_view owner = in.take((note.n_namesz + 3) & ~3U);
    const std::string_view contents = in.take((note.n_descsz + 3) & ~3U);
    if (note.n_type == NT_GNU_BUILD_ID && owner.starts_with("GNU"))
      return std::string(contents.substr(0, note.n_descsz));
  }
  return {};
}

// "[nf_tables]", as kallsyms has it, from that or from "/lib/modules/.../nf-tables.ko.xz".
std::string module_name(std::string_view path) {
  if (path.starts_with('[')) return std::string(path);
  path.remove_prefix(path.rfind('/') + 1);
  std::string name = fmt::format("[{}]", path.substr(0, path.find(".ko")));
  std::ranges::replace(name, '-', '_');
  return name;
}

template <typename Ranges>
const typename Ranges::value_type* range_around(const Ranges& ranges, Address address) {
  auto after = ranges.upper_bound(address);
  return after != ranges.begin() && address < (--after)->second.end ? &*after : nullptr;
}

}  // namespace

KernelSymbols::KernelSymbols(const PerfHeader& header, int kallsyms) : header_(header), kallsyms_(kallsyms) {
  if (const auto id = header.build_ids.find(std::string(kKernelPath)); id != header.build_ids.end())
    build_id_ = id->second;
}

void KernelSymbols::add(const PerfMapping& mapping) {
  if (!mapping.path.starts_with(kKernelPath)) {
    if (modules_.size() < kMostKernelRanges)
      modules_[mapping.start] = {mapping.end, module_name(mapping.path.substr(0, kLongestKernelName))};
    return;
  }
  if (!mapping.build_id.empty()) build_id_ = mapping.build_id;
  reference_ = mapping.path.substr(kKernelPath.size());
  reference_address_ = mapping.offset;
  start_ = mapping.start;
  end_ = mapping.end;
}

void KernelSymbols::add(const PerfKernelSymbol& symbol) {
  if (generated_.size() < kMostKernelRanges)
    generated_[symbol.start] = {symbol.start + symbol.size, std::string(symbol.name.substr(0, kLongestKernelName))};
}

// Its lines are "ADDRESS KIND NAME", with a tab and "[MODULE]" after some.
void KernelSymbols::load() {
  if (std::exchange(loaded_, true)) return;
  for (std::string more; text_.size() < kLargestKallsyms && !(more = read_at(kallsyms_, text_.size(), kMiB)).empty();)
    text_ += more;
  for (std::string_view rest = text_; !rest.empty();) {
    std::string_view line = rest.substr(0, rest.find('\n'));
    rest = elf::bytes_from(rest, line.size() + 1);
    Address start = 0;
    std::from_chars(line.data(), line.data() + line.size(), start, 16);
    line = elf::bytes_from(line, line.find(' ') + 3);
    const std::string_view name = line.substr(0, line.find('\t'));
    if (start != 0) symbols_.push_back({start, name, elf::bytes_from(line, name.size() + 1)});
  }
  std::ranges::stable_sort(symbols_, {}, &Symbol::start);
  if (const auto reference = address_of(reference_); reference && reference_address_ != 0)
    slide_ = *reference - reference_address_;
}

std::optional<Address> KernelSymbols::address_of(std::string_view name) const {
  const auto found = std::ranges::find(symbols_, name, &Symbol::name);
  return found != symbols_.end() ? std::optional(found->start) : std::nullopt;
}

// Of several at one address, the kernel lists the best name first.
const KernelSymbols::Symbol* KernelSymbols::symbol_before(Address address) const {
  const auto after = std::ranges::upper_bound(symbols_, address, {}, &Symbol::start);
  return after == symbols_.begin() ? nullptr
                                   : &*std::ranges::lower_bound(symbols_, after[-1].start, {}, &Symbol::start);
}

bool KernelSymbols::is_running() {
  if (is_running_) return *is_running_;
  if (!build_id_.empty()) return *(is_running_ = build_id_ == running_build_id());
  // perf notes no build ids under -z, or into a pipe. Two builds of one release differ in where their code ends.
  utsname system{};
  uname(&system);
  if (!header_.kernel.empty() && header_.kernel != system.release) return *(is_running_ = false);
  load();
  if (!slide_) return *(is_running_ = !header_.kernel.empty());
  return *(is_running_ = address_of("_etext") == end_ + *slide_ || address_of("_edata") == end_ + *slide_);
}

std::string KernelSymbols::name(Address address) {
  if (const auto* generated = range_around(generated_, address)) return generated->second.name;
  if (!is_running()) return {};
  load();
  if (!slide_) return {};
  if (const auto* module = range_around(modules_, address)) {
    // Its names hold if it is still loaded where it was.
    const auto& [start, range] = *module;
    const Symbol* first = symbol_before(start);
    if (first == nullptr || first->start != start || first->module != range.name) return {};
    return std::string(symbol_before(address)->name);
  }
  const Symbol* symbol = address >= start_ && address < end_ ? symbol_before(address + *slide_) : nullptr;
  return symbol != nullptr ? std::string(symbol->name) : "";
}

std::string KernelSymbols::why_unnamed() {
  if (reference_address_ == 0)
    return "kernel frames have no names, because perf could not see the kernel's addresses. Record with sudo.";
  if (!is_running())
    return "kernel frames have no names, because perf ran on another kernel than this one. Export the file to a .skl "
           "where it was recorded.";
  load();
  return slide_ ? ""
                : "kernel frames have no names, because /proc/kallsyms hides its addresses. Read the file with sudo.";
}

}  // namespace skewless::importing
