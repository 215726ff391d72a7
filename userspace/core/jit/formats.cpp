#include "core/jit/formats.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "core/elf/bytes.h"
#include "core/elf/elf_file.h"

namespace skewless::jit {
namespace {

using elf::load;

constexpr std::uint32_t kJitdumpMagic = 0x4a695444;
constexpr std::size_t kJitdumpHeaderSize = 40;
constexpr std::size_t kRecordHeaderSize = 16;  // kind, size, time
constexpr std::size_t kLoadSize = 56;          // then the label and the code
constexpr std::size_t kMoveSize = 64;
constexpr std::size_t kLinesSize = 32;  // then the entries
enum JitdumpRecord : std::uint32_t { kCodeLoad, kCodeMove, kCodeLines };

// Takes a number and the blanks after it.
std::optional<std::uint64_t> take_hex(std::string_view& text) {
  take_prefix(text, {"0x", "0X"});
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, 16);
  const auto digits = static_cast<std::size_t>(end - text.begin());
  const std::size_t next = text.find_first_not_of(" \t", digits);
  if (error != std::errc{} || next == digits || next == std::string_view::npos) return std::nullopt;
  text.remove_prefix(next);
  return value;
}

void parse_map_line(std::string_view line, const JitVisitor& visit) {
  take_prefix(line, {kByteOrderMark});
  line = line.substr(0, line.find_last_not_of(" \t\r") + 1);
  line = elf::bytes_from(line, line.find_first_not_of(" \t"));
  const auto start = take_hex(line);
  const auto size = start ? take_hex(line) : std::nullopt;
  if (start && size) visit({.start = *start, .size = *size, .label = line.substr(0, kLongestJitLabel)});
}

}  // namespace

std::size_t PerfMapParser::parse(std::string_view window, const JitVisitor& visit) {
  std::size_t used = 0;
  for (std::size_t end = 0; (end = window.find('\n', used)) != std::string_view::npos; used = end + 1)
    if (!std::exchange(in_long_line_, false)) parse_map_line(window.substr(used, end - used), visit);
  if (window.size() - used <= 2 * kLongestJitLabel) return used;
  if (!std::exchange(in_long_line_, true)) parse_map_line(window.substr(used), visit);
  return window.size();
}

std::uint32_t jitdump_record_size(std::string_view start) { return load<std::uint32_t>(start, 4); }

void JitdumpParser::parse(std::string_view window, const JitVisitor& visit) {
  while (!damaged_) {
    const std::uint64_t used = position_ == 0 ? parse_header(window) : parse_record(window, visit);
    if (used == 0) return;
    position_ += used;
    window = elf::bytes_from(window, used);
  }
}

std::uint64_t JitdumpParser::parse_header(std::string_view bytes) {
  if (bytes.size() < kJitdumpHeaderSize) return 0;
  const auto size = load<std::uint32_t>(bytes, 8);
  damaged_ = load<std::uint32_t>(bytes, 0) != kJitdumpMagic || size < kJitdumpHeaderSize;
  has_our_clock_ = (load<std::uint64_t>(bytes, 32) & 1) == 0;  // the flag means the CPU's cycle counter
  return size;
}

std::uint64_t JitdumpParser::parse_record(std::string_view bytes, const JitVisitor& visit) {
  if (bytes.size() < kRecordHeaderSize) return 0;
  const auto kind = load<std::uint32_t>(bytes, 0);
  const std::size_t size = jitdump_record_size(bytes);
  const std::size_t least = kind == kCodeLoad    ? kLoadSize
                            : kind == kCodeMove  ? kMoveSize
                            : kind == kCodeLines ? kLinesSize
                                                 : kRecordHeaderSize;
  damaged_ = size < least;
  if (damaged_ || bytes.size() < std::min(size, least + kLongestJitLabel)) return 0;
  bytes = bytes.substr(0, size);

  JitEntry entry;
  if (has_our_clock_) entry.time = load<Nanos>(bytes, 8);
  if (kind == kCodeLines) {
    lines_for_ = load<Address>(bytes, 16);
    lines_at_ = position_;
  } else if (kind == kCodeLoad) {
    entry.start = load<Address>(bytes, 32);
    entry.size = load<std::uint64_t>(bytes, 40);
    entry.label = elf::string_at(bytes.substr(0, kLoadSize + kLongestJitLabel), kLoadSize);
    if (entry.start == lines_for_) entry.line_table = std::exchange(lines_at_, 0);
    if (!entry.label.empty()) visit(entry);
  } else if (kind == kCodeMove) {
    entry.moved_from = load<Address>(bytes, 32);
    entry.start = load<Address>(bytes, 40);
    entry.size = load<std::uint64_t>(bytes, 48);
    visit(entry);
  }
  return size;
}

void read_jitdump_lines(std::string_view record, bool shifted, recording::JitCode& code) {
  const Address base = load<Address>(record, 16) + (shifted ? 64 : 0);
  std::string_view entries = elf::bytes_from(record, kLinesSize);
  std::string_view file;
  for (auto count = load<std::uint64_t>(record, 24); count > 0 && entries.size() > 16; --count) {
    const std::uint64_t offset = load<Address>(entries, 0) - base;
    const auto line = load<std::uint32_t>(entries, 8);
    const std::string_view name = elf::string_at(entries, 16);
    entries = elf::bytes_from(entries, 16 + name.size() + 1);
    if (name != "\xff") file = name.substr(0, kLongestJitLabel);  // that byte repeats the file before
    if (code.function.file.empty()) code.function.file = file;
    // Code inlined from another file has no line in this one.
    const recording::JitLine next{static_cast<std::uint32_t>(offset), file == code.function.file ? line : 0};
    if (offset < code.size && (code.lines.empty() || code.lines.back().line != next.line)) code.lines.push_back(next);
  }
  std::ranges::stable_sort(code.lines, {}, &recording::JitLine::offset);
}

}  // namespace skewless::jit
