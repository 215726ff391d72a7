// Parsers for perf maps and jitdump files, a window of bytes at a time: the runtime is still writing them.
#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "core/base/strings.h"
#include "core/recording/records.h"

namespace skewless::jit {

// Longer labels are cut.
inline constexpr std::size_t kLongestJitLabel = 4096;

// A runtime maps its jitdump as executable for no other reason than that profilers see it.
inline bool is_jitdump(std::string_view path) { return path.ends_with(".dump") && base_name(path).starts_with("jit-"); }

struct JitEntry {
  Address start = 0;
  std::uint64_t size = 0;
  std::string_view label;             // empty for a move
  std::optional<Nanos> time;          // if the file gives it on our clock
  std::optional<Address> moved_from;  // the code is that which began here
  FileOffset line_table = 0;          // where the jitdump has its record of lines, or 0
  Nanos latest_time = 0;              // in a file without times, where `time` is the earliest
};
using JitVisitor = std::function<void(const JitEntry&)>;

// Lines of "START SIZE LABEL", in hexadecimal. Other lines are passed over.
class PerfMapParser {
 public:
  // Gives the bytes used, and the next window begins after them. A line with no end yet is left for then.
  std::size_t parse(std::string_view window, const JitVisitor& visit);

 private:
  bool in_long_line_ = false;
};

class JitdumpParser {
 public:
  // `window` is the file at position(). A record that is cut short is left for the next call.
  void parse(std::string_view window, const JitVisitor& visit);
  // May lie past the window and past the file's end: machine code is not read.
  FileOffset position() const { return position_; }
  // Nothing after a malformed record can be trusted.
  bool damaged() const { return damaged_; }

 private:
  std::uint64_t parse_header(std::string_view bytes);
  std::uint64_t parse_record(std::string_view bytes, const JitVisitor& visit);

  FileOffset position_ = 0;
  bool damaged_ = false;
  bool has_our_clock_ = true;
  Address lines_for_ = 0;  // a record of lines comes before the code that it describes
  FileOffset lines_at_ = 0;
};

// The size of the jitdump record that begins with these 8 bytes.
std::uint32_t jitdump_record_size(std::string_view start);

// Sets the lines of `code`, and its file if it has none, from a record of lines. V8 and LLVM write addresses that
// are `shifted` by the size of the ELF header that `perf inject` would put before the code.
void read_jitdump_lines(std::string_view record, bool shifted, recording::JitCode& code);

}  // namespace skewless::jit
