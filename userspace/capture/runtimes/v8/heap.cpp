#include "capture/runtimes/v8/heap.h"

#include <algorithm>
#include <map>

#include "capture/runtimes/v8/call_sites.h"
#include "core/elf/bytes.h"
#include "core/scripts/script_code.h"

namespace skewless::runtimes::v8 {
namespace {

constexpr std::uint64_t kLongestScript = 64 * kMiB;
constexpr std::size_t kMostLines = 2'000'000;
constexpr std::size_t kMostStringPieces = 256;
constexpr std::uint64_t kLargestArray = kMiB;
constexpr std::size_t kMostInlinings = 1024;
constexpr std::size_t kMostOperations = 1 << 18;  // in all the translations of one piece of code
constexpr Address kCodeAlignment = 64;

// Finds where lines start, in a text that comes in pieces.
class LineFinder {
 public:
  void add(std::string_view bytes, std::size_t width) {
    if (width == 1 && previous_ != '\r' && bytes.find('\r') == std::string_view::npos) return add_plain(bytes);
    for (std::size_t at = 0; at + width <= bytes.size(); at += width) {
      const char16_t character = width == 1 ? elf::load<std::uint8_t>(bytes, at) : elf::load<char16_t>(bytes, at);
      ++length_;
      if (character == '\n' && previous_ == '\r') starts.pop_back();
      if (character == '\n' || character == '\r' || character == 0x2028 || character == 0x2029)
        starts.push_back(length_);
      previous_ = character;
    }
  }

  std::uint32_t length() const { return length_; }

  std::vector<std::uint32_t> starts;

 private:
  void add_plain(std::string_view bytes) {
    for (std::size_t at = 0; (at = bytes.find('\n', at)) != std::string_view::npos;)
      starts.push_back(length_ + static_cast<std::uint32_t>(++at));
    length_ += static_cast<std::uint32_t>(bytes.size());
  }

  std::uint32_t length_ = 0;
  char16_t previous_ = 0;
};

}  // namespace

std::uint32_t ScriptLines::line_at(std::uint32_t offset) const {
  const std::int64_t line = first_line + (std::ranges::upper_bound(starts, offset) - starts.begin());
  return line > 0 && line <= INT32_MAX ? static_cast<std::uint32_t>(line) : 0;
}

std::uint32_t ScriptLines::column_at(std::uint32_t offset) const {
  if (length == 0) return 0;
  const auto next = std::ranges::upper_bound(starts, offset);
  return offset - (next == starts.begin() ? 0 : *std::prev(next)) + 1;
}

std::string Heap::read(Address address, std::size_t bytes) const {
  constexpr std::size_t kBlockBytes = 1024;
  const std::size_t at = address % kBlockBytes;
  if (blocks_ == nullptr || bytes > kBlockBytes - at) return read_(address, bytes);
  const auto [block, is_new] = blocks_->try_emplace(address - at);
  if (is_new) block.value() = read_(address - at, kBlockBytes);
  return std::string(elf::bytes_from(block->second, at).substr(0, bytes));
}

std::shared_ptr<void> Heap::keep_blocks(bool is_on) const {
  const auto blocks = is_on ? std::make_shared<IdMap<Address, std::string>>() : nullptr;
  return {nullptr, [this, blocks, before = std::exchange(blocks_, blocks.get())](void*) { blocks_ = before; }};
}

std::uint64_t Heap::field(Address object, std::uint64_t offset) const {
  return v8_is_object(object) ? elf::load<std::uint64_t>(read(object - 1 + offset, 8), 0) : 0;
}

int Heap::type_of_map(Address map) const {
  const std::string type = v8_is_object(map) ? read(map - 1 + build_.layout.map_type, 2) : "";
  return type.size() == 2 ? elf::load<std::uint16_t>(type, 0) : V8_UNKNOWN_TYPE;
}

std::pair<Address, int> Heap::follow(Address object) const {
  const Address map = field(object, 0);
  if (map % 8 != 0) return {object, type_of_map(map)};
  return {map + 1, type_of_map(field(map + 1, 0))};
}

std::string Heap::bytes_of(Address array, std::uint64_t data_offset) const {
  const std::uint64_t length = field(array, build_.layout.array_length);
  const bool is_length = static_cast<std::uint32_t>(length) == 0 && v8_integer(length) <= kLargestArray;
  return is_length && length != 0 ? read(array - 1 + data_offset, v8_integer(length)) : "";
}

// A weak reference has one more bit set.
Address Heap::element(Address array, std::uint64_t index) const {
  return field(array, build_.layout.array_data + 8 * index) & ~Address{2};
}

// Gives `take` the characters in order, a megabyte at most at a time.
bool Heap::read_string(Address string, std::uint64_t longest, const TakeText& take) const {
  struct Piece {
    Address string;
    std::uint64_t from, to;
  };
  const v8_layout& layout = build_.layout;
  const auto length_of = [&](Address of) -> std::uint64_t { return v8_integer(field(of, layout.string_length - 4U)); };
  std::vector<Piece> pieces{{string, 0, length_of(string)}};
  if (pieces.back().to > longest) return false;
  for (std::size_t count = 0; !pieces.empty(); ++count) {
    const auto [listed, from, to] = pieces.back();
    pieces.pop_back();
    const auto [piece, type] = follow(listed);
    const int shape = type & V8_STRING_SHAPE;
    if (type >= layout.first_non_string_type || count == kMostStringPieces || to > length_of(piece)) return false;
    const Address first = field(piece, layout.string_first);
    if (shape == V8_CONS_STRING) {
      const std::uint64_t split = length_of(first);
      if (to > split) pieces.push_back({field(piece, layout.string_second), std::max(from, split) - split, to - split});
      if (from < split) pieces.push_back({first, from, std::min(to, split)});
    } else if (shape == V8_SLICED_STRING || shape == V8_THIN_STRING) {
      const std::uint64_t skipped = shape == V8_SLICED_STRING ? v8_integer(field(piece, layout.string_second)) : 0;
      pieces.push_back({first, from + skipped, to + skipped});
    } else {
      if (shape != V8_SEQUENTIAL_STRING && (type & (V8_STRING_SHAPE | V8_UNCACHED_STRING)) != V8_EXTERNAL_STRING)
        return false;
      const Address characters =
          shape == V8_SEQUENTIAL_STRING ? piece - 1 + layout.string_data : field(piece, layout.string_external_data);
      const std::size_t width = (type & V8_ONE_BYTE_STRING) != 0 ? 1 : 2;
      for (std::uint64_t at = from * width; at < to * width; at += kMiB) {
        const std::size_t wanted = std::min(kMiB, to * width - at);
        const std::string bytes = read(characters + at, wanted);
        if (bytes.size() != wanted) return false;
        take(bytes, width);
      }
    }
  }
  return true;
}

std::optional<ScriptLines> Heap::read_script(Address script, std::uint32_t id) const {
  const v8_layout& layout = build_.layout;
  // A text that is young may be moved while it is read.
  const auto reading_afresh = keep_blocks(false);
  for (int attempt = 0; attempt < 3; ++attempt) {
    if (type_of(script) != layout.script_type || v8_integer(field(script, layout.script_id)) != id) break;
    const Address source = field(script, build_.script_source), name = field(script, layout.script_name);
    LineFinder finder;
    const bool is_complete = read_string(source, kLongestScript, [&](std::string_view bytes, std::size_t width) {
      if (finder.starts.size() <= kMostLines) finder.add(bytes, width);
    });
    ScriptLines lines{.first_line = std::int64_t{1} +
                                    static_cast<std::int32_t>(v8_integer(field(script, build_.script_first_line)))};
    const auto add_to_name = [&](std::string_view bytes, std::size_t width) { lines.name += to_utf8(bytes, width); };
    if (!read_string(name, SKL_MAX_NAME_BYTES, add_to_name)) lines.name.clear();
    if (field(script, build_.script_source) != source || field(script, layout.script_name) != name) continue;
    if (!is_complete || finder.starts.size() > kMostLines) break;
    if (!lines.name.starts_with("node:")) lines.length = finder.length();
    lines.starts = std::move(finder.starts);
    lines.starts.shrink_to_fit();
    return lines;
  }
  return std::nullopt;
}

// Instructions follow a header that starts with a map. Few of their own words look like a pointer to an object.
Address Heap::find_instructions(Address pc, Address lowest) const {
  const Address header_bytes = build_.instructions_data;
  std::string page;
  Address page_start = ~Address{0};
  for (Address start = pc / kCodeAlignment * kCodeAlignment; start > lowest && start - lowest >= header_bytes;
       start -= kCodeAlignment) {
    const Address header = start - header_bytes;
    if (header < page_start) {
      page_start = header / SKL_PAGE_BYTES * SKL_PAGE_BYTES;
      page = read(page_start, header - page_start + 8);
      if (page.empty()) break;
    }
    const auto map = elf::load<Address>(page, header - page_start);
    if (v8_is_object(map) && type_of_map(map) == build_.instructions_type) return start;
    // Code that has been moved stays behind until its page is used again.
    if (map != 0 && map >> 47 == 0 && (map + header_bytes) % kCodeAlignment == 0 &&
        type_of(map + 1) == build_.instructions_type)
      return start;
  }
  return 0;
}

std::string Heap::header_of_code_at(Address start) const {
  Address code = start - build_.instructions_data + 1;
  if (build_.instructions_code != 0) code = field(code, build_.instructions_code);
  const std::size_t bytes = std::max({build_.code_positions, build_.code_flags, build_.code_size}) + std::size_t{8};
  return v8_is_object(code) ? read(code - 1, bytes) : "";
}

void Heap::read_inlinings(Address deoptimization_data, CompiledCode& code) const {
  struct Stored {
    std::uint64_t call;
    std::int32_t literal;  // negative for the outermost function itself
  };
  const Address literals = element(deoptimization_data, build_.literals_index);
  const std::string table = bytes_of(element(deoptimization_data, build_.inlinings_index), build_.layout.array_data);
  for (std::size_t index = 0; index < std::min(table.size() / sizeof(Stored), kMostInlinings); ++index) {
    const auto [call, literal] = elf::load<Stored>(table, index * sizeof(Stored));
    code.inlinings.push_back(
        {{call}, literal < 0 ? code.shared : element(literals, static_cast<std::uint64_t>(literal))});
  }
}

void Heap::read_call_sites(Address deoptimization_data, CompiledCode& code) const {
  constexpr std::uint64_t kFirstEntry = 12, kEntryWords = 3, kTranslationWord = 1;
  const std::uint64_t table_bytes = safepoint_table_bytes(read(code.start + code.size, kSafepointHeaderBytes));
  const std::uint64_t words = v8_integer(field(deoptimization_data, build_.layout.array_length));
  if (std::max(table_bytes, 8 * words) > kLargestArray) return;
  const std::string entries = read(deoptimization_data - 1 + build_.layout.array_data, 8 * words);
  const std::string translations = bytes_of(elf::load<Address>(entries, 0), build_.layout.array_data);
  const Address literals = element(deoptimization_data, build_.literals_index);

  code.counts_bytecode = true;
  std::map<std::pair<std::uint64_t, std::uint32_t>, std::size_t> numbers;  // of inlinings, by call and literal
  std::size_t budget = kMostOperations;
  for (const CallSite& site : decode_call_sites(read(code.start + code.size, table_bytes))) {
    const std::size_t start =
        v8_integer(elf::load<std::uint64_t>(entries, 8 * (kFirstEntry + kEntryWords * site.index + kTranslationWord)));
    SourcePosition position;
    for (const ActiveFunction& function : decode_translation(translations, start, budget)) {
      std::size_t number = 0;
      if (position.is_known()) {
        if (code.inlinings.size() == kMostInlinings) return;
        const auto [known, is_new] = numbers.try_emplace({position.bits, function.literal}, numbers.size() + 1);
        if (is_new) code.inlinings.push_back({position, element(literals, function.literal)});
        number = known->second;
      }
      position = SourcePosition::of(function.bytecode_offset % V8_LARGEST_BYTECODE, number);
    }
    // Frames are looked up by the byte before their return address.
    if (site.return_offset == 0 || (!code.positions.empty() && code.positions.back().offset >= site.return_offset))
      continue;
    add_change(code.positions, site.return_offset - 1, position.bits);
    add_change(code.positions, site.return_offset, 0);
  }
}

std::optional<CompiledCode> Heap::read_code(Address pc, Address lowest) const {
  CompiledCode code{.start = find_instructions(pc, lowest)};
  if (code.start == 0) return std::nullopt;
  code.header = header_of_code_at(code.start);
  code.size = elf::load<std::uint32_t>(code.header, build_.code_size);
  if (pc - code.start >= code.size) return std::nullopt;

  const v8_layout& layout = build_.layout;
  const int kind = elf::load<std::uint8_t>(code.header, build_.code_flags) & build_.kind_mask;
  if (kind < build_.baseline_kind) return code;
  const auto data = elf::load<Address>(code.header, layout.code_data);
  const std::string positions = bytes_of(elf::load<Address>(code.header, build_.code_positions), layout.array_data);
  if (kind == build_.baseline_kind) {
    const Address bytecode = type_of(data) == layout.interpreter_data_type ? field(data, 8) : data;
    if (type_of(bytecode) != layout.bytecode_type) return std::nullopt;
    code.kind = CompiledCode::Kind::baseline;
    code.bytecode_bytes = v8_integer(field(bytecode, layout.array_length));
    code.positions =
        decode_baseline_offsets(positions, bytes_of(bytecode, layout.bytecode_data), build_.bytecode_sizes);
  } else {
    code.kind = CompiledCode::Kind::optimized;
    code.shared = element(data, build_.shared_index);
    if (type_of(code.shared) == build_.shared_wrapper_type) code.shared = field(code.shared, 8);
    code.positions = decode_source_positions(positions, build_.positions_have_two_flags);
    if (build_.reads_call_sites && kind == build_.baseline_kind + 1)
      read_call_sites(data, code);
    else
      read_inlinings(data, code);
  }
  return code;
}

}  // namespace skewless::runtimes::v8
