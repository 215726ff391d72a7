#include "core/elf/gopclntab.h"

#include <algorithm>

#include "core/elf/bytes.h"

namespace skewless::elf {
namespace {

// The 32-bit fields of a _func, after its entry.
enum GoField : std::size_t { kGoName, kGoSp = 3, kGoFile, kGoLine, kGoValueTables, kGoUnit, kGoStartLine };
constexpr std::uint32_t kInlineIndexTable = 2;
constexpr std::uint32_t kInlineTreeData = 3;
constexpr std::size_t kDeepestGoInlining = 256;

bool has_go_code(const ElfFile& file) {
  if (file.header().e_shnum != 0) return file.section(".go.buildinfo") || file.section(".gopclntab");
  return std::ranges::any_of(file.segments(), [&](const GElf_Phdr& notes) {
    return notes.p_type == PT_NOTE && notes.p_filesz < kMiB &&
           file.bytes(notes.p_offset, notes.p_filesz).find({"\4\0\0\0Go\0\0", 8}) != std::string_view::npos;
  });
}

// A segment as the loader leaves it at address 0: some linkers write pointers into the relocations alone.
std::string relocated(const ElfFile& file, ElfAddress address, std::string_view bytes) {
  std::string image(bytes);
  Elf_Data* table = file.table_at(file.dynamic_value(DT_RELA), file.dynamic_value(DT_RELASZ), ELF_T_RELA);
  GElf_Rela entry;
  for (int i = 0; gelf_getrela(table, i, &entry) != nullptr; ++i)
    if (GELF_R_SYM(entry.r_info) == 0 && image.size() >= 8 && entry.r_offset - address <= image.size() - 8)
      std::memcpy(&image[entry.r_offset - address], &entry.r_addend, 8);
  return image;
}

}  // namespace

std::optional<GoTable> GoTable::parse(std::string_view bytes, ElfAddress text) {
  GoTable table;
  switch (load<std::uint32_t>(bytes, 0)) {
    case 0xfffffffa: table.layout_ = Layout::go1_16; break;
    case 0xfffffff0: table.layout_ = Layout::go1_18; break;
    case 0xfffffff1: table.layout_ = Layout::go1_20; break;
    default: return std::nullopt;
  }
  table.instruction_size_ = load<std::uint8_t>(bytes, 6);
  table.word_size_ = load<std::uint8_t>(bytes, 7);
  if (load<std::uint16_t>(bytes, 4) != 0 || (table.instruction_size_ != 1 && table.instruction_size_ != 4) ||
      (table.word_size_ != 4 && table.word_size_ != 8))
    return std::nullopt;

  const std::string_view header = bytes_from(bytes, 8);
  table.count_ = table.word(header, 0);
  std::size_t next = 2;
  if (table.layout_ != Layout::go1_16) {
    const ElfAddress stated = table.word(header, next++);
    table.text_ = stated != 0 ? stated : text;
  }
  std::uint64_t before = 0;
  for (std::string_view* part : {&table.names_, &table.units_, &table.files_, &table.values_, &table.functions_}) {
    const std::uint64_t offset = table.word(header, next++);
    if (offset <= before || offset >= bytes.size()) return std::nullopt;
    *part = bytes.substr(before = offset);
  }
  if (table.count_ == 0 || table.count_ >= table.functions_.size() / 8) return std::nullopt;
  return table;
}

std::optional<GoTable> GoTable::find(const ElfFile& file) {
  if (!has_go_code(file)) return std::nullopt;
  const auto adopt = [&](std::string_view bytes, ElfAddress address) {
    auto table = parse(bytes);
    if (table) table->find_runtime_data(file, address);
    return table && (table->text_ != 0 || table->layout_ == Layout::go1_16) ? table : std::nullopt;
  };
  for (const char* name : {".gopclntab", ".data.rel.ro.gopclntab"})
    if (const auto section = file.section(name)) return adopt(file.contents(*section), section->header.sh_addr);
  // An external linker may have merged the section into another.
  for (const GElf_Phdr& segment : file.segments()) {
    if (segment.p_type != PT_LOAD) continue;
    const std::string_view bytes = file.bytes(segment.p_offset, segment.p_filesz);
    for (std::size_t at = 0; at < bytes.size(); at += 4)
      if (load<std::uint32_t>(bytes, at) >= 0xfffffff0)
        if (auto table = adopt(bytes.substr(at), segment.p_vaddr + at)) return table;
  }
  return std::nullopt;
}

// The runtime's moduledata begins with pointers to the table and to its names.
void GoTable::find_runtime_data(const ElfFile& file, ElfAddress table) {
  constexpr std::size_t kTextWord = 22;
  if (layout_ == Layout::go1_16) return use_data_at(file, table);
  for (const GElf_Phdr& segment : file.segments()) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) == 0) continue;
    const std::string image = relocated(file, segment.p_vaddr, file.bytes(segment.p_offset, segment.p_filesz));
    for (std::size_t at = 0; at < image.size(); at += word_size_) {
      const std::string_view module = bytes_from(image, at);
      if (word(module, 0) != table || word(module, 1) - table > 256) continue;
      if (text_ == 0) text_ = word(module, kTextWord);
      return find_function_data(file, module);
    }
  }
}

// Its field `gofunc` moves from release to release: it is word 38 in Go 1.18, 40 in 1.20 and 43 in 1.27. It is the
// one from which the functions' offsets lead to sound inline trees.
void GoTable::find_function_data(const ElfFile& file, std::string_view module) {
  constexpr std::size_t kFirstWord = 32, kLastWord = 64, kMostLookedAt = 1024, kMostTried = 64;
  std::vector<Function> inlining;
  for (std::size_t index = 0; index < std::min(count_, kMostLookedAt) && inlining.size() < kMostTried; ++index)
    if (const Function each = function(index); inline_indexes(each) != 0) inlining.push_back(each);
  for (std::size_t index = kFirstWord; index <= kLastWord; ++index) {
    use_data_at(file, function_data_ = word(module, index));
    // Zeros would pass for a call of the first name.
    const auto sound = std::ranges::count_if(
        inlining, [&](const Function& each) { return inlined_call(each, 0).value_or(InlinedCall{}).name != 0; });
    if (10 * sound > 9 * std::ssize(inlining)) return;
  }
  data_ = {};
}

void GoTable::use_data_at(const ElfFile& file, ElfAddress address) {
  data_ = {};
  for (const GElf_Phdr& segment : file.segments()) {
    if (segment.p_type != PT_LOAD || address - segment.p_vaddr >= segment.p_filesz) continue;
    data_ = file.bytes(segment.p_offset, segment.p_filesz);
    data_address_ = segment.p_vaddr;
  }
}

std::uint64_t GoTable::word(std::string_view bytes, std::uint64_t index) const {
  return word_size_ == 8 ? load<std::uint64_t>(bytes, index * 8) : load<std::uint32_t>(bytes, index * 4);
}

ElfAddress GoTable::entry(std::size_t index) const {
  return layout_ == Layout::go1_16 ? word(functions_, 2 * index) : text_ + load<std::uint32_t>(functions_, 8 * index);
}

std::uint32_t GoTable::field(const Function& function, std::size_t index) const {
  return load<std::uint32_t>(function.record, (layout_ == Layout::go1_16 ? word_size_ : 4) + 4 * index);
}

// Its last four bytes are the id, the flags, padding and the number of data entries.
std::size_t GoTable::fixed_size() const {
  return layout_ == Layout::go1_16 ? word_size_ + 36 : layout_ == Layout::go1_18 ? 40 : 44;
}

GoTable::Function GoTable::function(std::size_t index) const {
  const std::uint64_t offset =
      layout_ == Layout::go1_16 ? word(functions_, 2 * index + 1) : load<std::uint32_t>(functions_, 8 * index + 4);
  Function found{.entry = entry(index), .record = bytes_from(functions_, offset)};
  found.end = std::max(found.entry, entry(index + 1));
  found.name = string_at(names_, field(found, kGoName));
  found.flags = load<std::uint8_t>(found.record, fixed_size() - 3);
  return found;
}

std::optional<GoTable::Function> GoTable::function_at(ElfAddress address) const {
  std::size_t low = 0;
  for (std::size_t high = count_; high - low > 1;) {
    const std::size_t middle = low + (high - low) / 2;
    (entry(middle) <= address ? low : high) = middle;
  }
  const Function found = function(low);
  if (address < found.entry || address >= found.end) return std::nullopt;
  return found;
}

// A table is pairs of a zigzag change of the value and a count of instructions. `visit` returns whether to go on.
template <typename Visit>
void GoTable::decode(std::uint32_t table, const Function& function, Visit visit) const {
  if (table == 0) return;
  std::string_view bytes = bytes_from(values_, table);
  std::uint32_t value = ~0U;
  for (ElfAddress start = function.entry; start < function.end;) {
    const auto change = static_cast<std::uint32_t>(take_varint(bytes));
    if (change == 0 && start != function.entry) return;
    value += (change >> 1) ^ (0U - (change & 1));
    const std::uint64_t length = std::min(take_varint(bytes) * instruction_size_, function.end - start);
    if (length == 0 || !visit(Run{start, start + length, static_cast<std::int32_t>(value)})) return;
    start += length;
  }
}

std::vector<GoTable::Run> GoTable::sp_deltas(const Function& function) const {
  std::vector<Run> runs;
  decode(field(function, kGoSp), function, [&](const Run& run) {
    runs.push_back(run);
    return true;
  });
  return runs;
}

std::int32_t GoTable::value_at(std::uint32_t table, const Function& function, ElfAddress address) const {
  std::int32_t value = -1;
  decode(table, function, [&](const Run& run) {
    if (address < run.end) value = run.value;
    return address >= run.end;
  });
  return value;
}

std::string_view GoTable::inline_tree(const Function& function) const {
  if (load<std::uint8_t>(function.record, fixed_size() - 1) <= kInlineTreeData) return {};
  const std::uint64_t entries = fixed_size() + std::uint64_t{4} * field(function, kGoValueTables);
  const ElfAddress address = layout_ == Layout::go1_16
                                 ? word(function.record, (entries + word_size_ - 1) / word_size_ + kInlineTreeData)
                                 : function_data_ + load<std::uint32_t>(function.record, entries + 4 * kInlineTreeData);
  return bytes_from(data_, address - data_address_);
}

std::uint32_t GoTable::inline_indexes(const Function& function) const {
  return field(function, kGoValueTables) > kInlineIndexTable
             ? load<std::uint32_t>(function.record, fixed_size() + 4 * kInlineIndexTable)
             : 0;
}

std::optional<GoTable::InlinedCall> GoTable::inlined_call(const Function& function, std::uint32_t index) const {
  const std::uint64_t size = layout_ == Layout::go1_20 ? 16 : 20;
  const std::string_view entry = bytes_from(inline_tree(function), index * size);
  const auto field_at = [&](std::uint64_t offset) {
    return load<std::uint32_t>(entry, (layout_ == Layout::go1_20 ? 4 : 12) + offset);
  };
  const InlinedCall call{field_at(0), field_at(4), field_at(8)};
  const bool is_name = call.name < names_.size() && (call.name == 0 || names_[call.name - 1] == '\0');
  return entry.size() >= size && is_name && call.caller < function.end - function.entry ? std::optional(call)
                                                                                        : std::nullopt;
}

std::vector<GoTable::Place> GoTable::places(const Function& function, ElfAddress address) const {
  const auto place = [&](std::string_view name, ElfAddress at, std::uint32_t start_line) {
    const std::int32_t file = value_at(field(function, kGoFile), function, at);
    const std::int32_t line = value_at(field(function, kGoLine), function, at);
    if (file < 0 || line < 0) return Place{name, {}, 0};
    const std::uint64_t index = std::uint64_t{field(function, kGoUnit)} + static_cast<std::uint32_t>(file);
    return Place{name, string_at(files_, load<std::uint32_t>(units_, 4 * index)), static_cast<std::uint32_t>(line),
                 layout_ == Layout::go1_20 ? start_line : 0};
  };
  std::vector<Place> found;
  for (std::int32_t index = 0; (index = value_at(inline_indexes(function), function, address)) >= 0;) {
    const std::optional<InlinedCall> call = inlined_call(function, static_cast<std::uint32_t>(index));
    // Without a sound tree, the line is that of some inlined function, which is worse than none.
    if (!call || found.size() == kDeepestGoInlining) return {Place{function.name, {}, 0}};
    found.push_back(place(string_at(names_, call->name), address, call->start_line));
    address = function.entry + call->caller;
  }
  found.push_back(place(function.name, address, field(function, kGoStartLine)));
  std::ranges::reverse(found);
  return found;
}

}  // namespace skewless::elf
