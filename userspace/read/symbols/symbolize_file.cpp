#include "read/symbols/symbolize_file.h"

#include <algorithm>

#include "core/base/strings.h"
#include "core/elf/bytes.h"
#include "core/elf/gopclntab.h"
#include "core/elf/plt.h"
#include "core/recording/placeholder.h"
#include "core/unwind/cfi.h"
#include "read/symbols/demangle.h"
#include "read/symbols/source_lines.h"

namespace skewless::symbols {
namespace {

using recording::SymbolStatus;

// Past this, a name helps no reader and only makes every output larger.
constexpr std::size_t kLongestName = 16 * kKiB;

// A debug file keeps the addresses and sizes of the program's segments, but objcopy drops their offsets. Linkers put
// each segment at the first offset after the one before that matches its address within a page.
std::optional<ElfAddress> address_by_debug_file(const elf::ElfFile& debug, FileOffset offset) {
  FileOffset start = 0;
  for (const GElf_Phdr& load : debug.segments()) {
    if (load.p_type != PT_LOAD) continue;
    start += (load.p_vaddr - start) % std::max<std::uint64_t>(load.p_align, 1);
    if (load.p_filesz == load.p_memsz && load.p_offset > start) start = load.p_offset;
    if ((load.p_flags & PF_X) != 0 && offset - start < load.p_memsz) return load.p_vaddr + offset - start;
    start += load.p_memsz;
  }
  return std::nullopt;
}

// Asks each source in turn about the addresses that the ones before it left.
class FileSymbolizer {
 public:
  FileSymbolizer(const SymbolizeJob& job, Detail detail, const SymbolizeOptions& options, const OpenFile& open)
      : job_(job), detail_(detail), options_(options), search_(job, options, open), program_(search_.program()) {
    if (!program_ || !has_dwarf(program_->elf)) debug_ = search_.debug_file(program_ ? &program_->elf : nullptr);
  }

  FileNames name() && {
    if (!program_ && !debug_) return placeholders(job_);
    names_.of_offset.resize(job_.offsets.size());
    open_.reserve(job_.offsets.size());
    for (std::size_t index = 0; index < job_.offsets.size(); ++index) {
      const FileOffset offset = job_.offsets[index];
      const auto address = program_ ? program_->elf.to_address(offset) : address_by_debug_file(debug_->elf, offset);
      if (address)
        open_.emplace_back(*address, index);
      else
        leave_unnamed(index, offset);
    }
    if (!std::ranges::is_sorted(open_)) std::ranges::sort(open_);
    gather_tables();
    if (program_) {
      from_go_table();
      from_plt();
    }
    from_symbols_and_dwarf();
    return std::move(names_);
  }

 private:
  using Frames = std::vector<recording::SourceFrame>;

  std::string readable(std::string_view symbol) const {
    return detail_ == Detail::mangled_symbols ? std::string(symbol) : demangle(symbol);
  }

  void give_name(std::size_t index, Frames frames) {
    if (frames.empty() || frames.front().function.empty())
      return leave_unnamed(index, job_.offsets[index], std::move(frames));
    keep(index, SymbolStatus::named, std::move(frames));
  }

  // It goes by `start`, and keeps any lines that are known.
  void leave_unnamed(std::size_t index, FileOffset start, Frames frames = {}) {
    if (frames.empty()) frames.emplace_back();
    frames.front().function = std::move(recording::placeholder(job_.module, start).functions.front().function);
    keep(index, program_ ? SymbolStatus::no_symbol : SymbolStatus::file_missing, std::move(frames));
  }

  void keep(std::size_t index, SymbolStatus status, Frames frames) {
    // An inlined function has no name when the file that dwz shared is missing.
    std::erase_if(frames, [](const recording::SourceFrame& frame) { return frame.function.empty(); });
    for (recording::SourceFrame& frame : frames)
      for (std::string* text : {&frame.function, &frame.file, &frame.declared_file, &frame.linkage_name})
        if (text->size() > kLongestName) text->replace(kLongestName, std::string::npos, "...");
    names_.of_offset[index] = names_.runs.add(status, std::move(frames));
  }

  void gather_tables() {
    for (const auto* file : {&program_, &debug_}) {
      if (!*file || has_local_symbols_) continue;
      tables_.push_back(elf::SymbolTable::full((*file)->elf));
      has_local_symbols_ = tables_.back().symbols != nullptr && (file == &debug_ || !debug_);
    }
    if (!program_) return;
    tables_.push_back(elf::SymbolTable::dynamic(program_->elf));
    if (!has_local_symbols_) mini_ = mini_debug_info(program_->elf);
    if (mini_) tables_.push_back(elf::SymbolTable::full(*mini_));
  }

  void from_go_table() {
    const auto table = detail_ == Detail::mangled_symbols ? std::nullopt : elf::GoTable::find(program_->elf);
    if (!table) return;
    if (!table->has_inline_trees() && !open_.empty())
      options_.warn(fmt::format(
          "cannot find the inlined functions of {}, so their time goes to their callers. Build it with DWARF.",
          job_.module.path));
    std::erase_if(open_, [&](const auto& entry) {
      const auto function = table->function_at(entry.first);
      if (!function || function->name.empty()) return false;
      Frames frames;
      for (const auto& place : table->places(*function, entry.first))
        frames.push_back({.function = std::string(place.function),
                          .file = std::string(place.file),
                          .line = place.line,
                          .start_line = place.start_line});
      give_name(entry.second, std::move(frames));
      return true;
    });
  }

  void from_plt() {
    elf::PltStubs stubs(program_->elf, tables_);
    std::erase_if(open_, [&](const auto& entry) {
      const std::string_view callee = stubs.callee(entry.first);
      if (callee.empty() && !stubs.in_section(entry.first)) return false;
      // The rest of the section is the way into the dynamic linker, which all stubs share.
      give_name(entry.second, {{callee.empty() ? "@plt" : readable(callee) + "@plt"}});
      return true;
    });
  }

  void from_symbols_and_dwarf() {
    std::vector<ElfAddress> addresses;
    addresses.reserve(open_.size());
    for (const auto& entry : open_) addresses.push_back(entry.first);
    if (addresses.empty()) return;
    elf::SymbolSearch symbols(addresses);
    for (const elf::SymbolTable& table : tables_) symbols.scan(table);

    const FoundFile& richest = debug_ ? *debug_ : *program_;
    std::vector<Frames> source;
    if (detail_ == Detail::source && has_dwarf(richest.elf)) source = find_source_frames(richest, addresses, search_);

    std::string_view last_symbol;
    std::string last_readable;
    // Without lines, all of a function's addresses have one name. This is the function of the address before.
    std::optional<std::pair<const char*, FileOffset>> last_plain;
    for (std::size_t i = 0; i < addresses.size(); ++i) {
      const std::size_t index = open_[i].second;
      Frames frames = source.empty() ? Frames() : std::move(source[i]);
      // The symbol is preferred: DWARF often gives a function's name without its class or namespace.
      std::string_view symbol = symbols.covering(i).name;
      const bool by_dwarf = symbol.empty() && !frames.empty() && !frames.front().function.empty();
      if (symbol.empty() && !by_dwarf) symbol = uncovered_symbol(addresses[i], symbols.preceding(i));
      const FileOffset start =
          symbol.empty() && !by_dwarf ? job_.offsets[index] - distance_into_function(addresses[i]) : 0;
      const auto plain = frames.empty() ? std::optional(std::pair(symbol.data(), start)) : std::nullopt;
      if (std::exchange(last_plain, plain) == plain && plain) {
        names_.of_offset[index] = names_.of_offset[open_[i - 1].second];
      } else if (by_dwarf) {
        give_name(index, std::move(frames));
      } else if (symbol.empty()) {
        leave_unnamed(index, start, std::move(frames));
      } else {
        if (symbol != last_symbol) last_readable = readable(last_symbol = symbol);
        if (frames.empty()) frames.emplace_back();
        frames.front().function = last_readable;
        // DWARF's is kept: of two symbols at one address, it names the one that the compiler defined.
        if (frames.front().linkage_name.empty() && symbol != last_readable) frames.front().linkage_name = symbol;
        give_name(index, std::move(frames));
      }
    }
  }

  // By the CFI; 0 if that does not cover the address.
  std::uint64_t distance_into_function(ElfAddress address) {
    const unwind::FunctionRange* range = range_before(address);
    return range != nullptr && address < range->end ? address - range->start : 0;
  }

  // The last function by the CFI that starts at or before the address.
  const unwind::FunctionRange* range_before(ElfAddress address) {
    if (!ranges_) ranges_ = program_ ? unwind::function_ranges(program_->elf) : std::vector<unwind::FunctionRange>();
    const auto after = std::ranges::upper_bound(*ranges_, address, {}, &unwind::FunctionRange::start);
    return after == ranges_->begin() ? nullptr : &after[-1];
  }

  // A symbol with no size counts only with evidence that no other function lies between it and the address.
  std::string_view uncovered_symbol(ElfAddress address, const elf::Symbol& before) {
    if (const std::string_view name = signal_return_at(address); !name.empty()) return name;
    const unwind::FunctionRange* range = range_before(address);
    const bool sizeless = !before.name.empty() && before.size == 0;
    if (range != nullptr && address < range->end) {
      if (sizeless && before.start >= range->start) return before.name;
      return job_.module.kind == recording::ModuleKind::vdso ? vdso_entry_jumping_to(range->start) : std::string_view();
    }
    const bool alone = has_local_symbols_ && program_ && (range == nullptr || range->end <= before.start);
    return sizeless && (alone || before.start == address) ? before.name : std::string_view();
  }

  // A signal handler returns to code that nothing called, so its frame, at the return address less one, lies before
  // that code's symbol.
  std::string_view signal_return_at(ElfAddress address) const {
    using namespace std::string_view_literals;
    const std::string_view next = program_ ? program_->elf.mapped_bytes(address + 1) : "";
    if (next.starts_with("\x48\xc7\xc0\x0f\0\0\0\x0f\x05"sv)) return "__restore_rt";         // mov $15, %rax; syscall
    if (next.starts_with("\x68\x11\x80\xd2\x01\0\0\xd4"sv)) return "__kernel_rt_sigreturn";  // mov x8, 139; svc 0
    return {};
  }

  // Some of the vDSO's exported functions are one jump to a body that has no symbol.
  std::string_view vdso_entry_jumping_to(ElfAddress body) const {
    const elf::SymbolTable table = elf::SymbolTable::dynamic(program_->elf);
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(table.symbols, i, &symbol) != nullptr; ++i) {
      if (symbol.st_size < 5 || symbol.st_size > 9 || !table.name_of(symbol).starts_with("__vdso_")) continue;
      const ElfAddress end = symbol.st_value + symbol.st_size;
      const std::string_view jump = program_->elf.mapped_bytes(end - 5);
      if (jump.starts_with('\xe9') && end + static_cast<ElfAddress>(elf::load<std::int32_t>(jump, 1)) == body)
        return table.name_of(symbol);
    }
    return {};
  }

  const SymbolizeJob& job_;
  Detail detail_;
  const SymbolizeOptions& options_;
  FileSearch search_;
  std::optional<FoundFile> program_;
  std::optional<FoundFile> debug_;
  std::optional<elf::ElfFile> mini_;
  std::vector<elf::SymbolTable> tables_;
  bool has_local_symbols_ = false;
  std::optional<std::vector<unwind::FunctionRange>> ranges_;  // read when first needed
  FileNames names_;
  std::vector<std::pair<ElfAddress, std::size_t>> open_;  // addresses still to name, with their offset's index
};

}  // namespace

FileNames name_file(const SymbolizeJob& job, Detail detail, const SymbolizeOptions& options, const OpenFile& open) {
  options.progress(fmt::format("symbolizing {}", base_name(job.module.path)));
  return FileSymbolizer(job, detail, options, open).name();
}

FileNames placeholders(const SymbolizeJob& job) {
  FileNames names;
  for (const FileOffset offset : job.offsets) {
    recording::Name name = recording::placeholder(job.module, offset);
    names.of_offset.push_back(names.runs.add(name.status, std::move(name.functions)));
  }
  return names;
}

}  // namespace skewless::symbols
