#include "read/import/kernel_symbols.h"

#include <elf.h>

#include <algorithm>

#include "core/base/files.h"
#include "core/base/strings.h"
#include "core/base/system.h"
#include "core/elf/bytes.h"
#include "core/unwind/cursor.h"

namespace skewless::importing {
namespace {

constexpr std::string_view kKernelPath = "[kernel.kallsyms]";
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
  path = base_name(path);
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

void KernelSymbols::add(const process::PerfMapping& mapping) {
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

void KernelSymbols::add(const process::PerfKernelSymbol& symbol) {
  if (generated_.size() < kMostKernelRanges)
    generated_[symbol.start] = {symbol.start + symbol.size, std::string(symbol.name.substr(0, kLongestKernelName))};
}

void KernelSymbols::load() {
  if (running_) return;
  if (const auto reference = running_.emplace(kallsyms_).address_of(reference_); reference && reference_address_ != 0)
    slide_ = *reference - reference_address_;
}

bool KernelSymbols::is_running() {
  if (!is_running_) is_running_ = matches_running_kernel();
  return *is_running_;
}

bool KernelSymbols::matches_running_kernel() {
  if (!build_id_.empty()) return build_id_ == running_build_id();
  // perf notes no build ids under -z, or into a pipe. Two builds of one release differ in where their code ends.
  if (!header_.kernel.empty() && header_.kernel != this_machine().release) return false;
  load();
  if (!slide_) return !header_.kernel.empty();
  return running_->address_of("_etext") == end_ + *slide_ || running_->address_of("_edata") == end_ + *slide_;
}

std::string KernelSymbols::name(Address address) {
  if (const auto* generated = range_around(generated_, address)) return generated->second.name;
  if (!is_running()) return {};
  load();
  if (!slide_) return {};
  if (const auto* module = range_around(modules_, address)) {
    // Its names hold if it is still loaded where it was.
    const auto& [start, range] = *module;
    const auto* first = running_->symbol_before(start);
    if (first == nullptr || first->start != start || first->module != range.name) return {};
    return std::string(running_->symbol_before(address)->name);
  }
  const auto* symbol = address >= start_ && address < end_ ? running_->symbol_before(address + *slide_) : nullptr;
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
