// What the collector needs to know of a kind of interpreter, and of one build of it.
#pragma once

#include <array>
#include <cstring>
#include <span>
#include <string>
#include <vector>

#include "abi/scripts.h"
#include "elf/elf_file.h"
#include "recording/records.h"
#include "unwind/functions.h"

struct skl_script_reader;

namespace skewless::runtimes {

struct InterpreterBuild {
  std::string version;                      // "3.11"
  std::optional<skl_script_layout> layout;  // nothing if we cannot read this version
  // The native function of which one call runs the frames up to an entry frame. Empty if it is not found.
  unwind::FunctionRange loop{};
};

// A skl_script_code. Its bytes are the target's.
struct RawCode {
  std::uint32_t first_line = 0;
  std::uint32_t version = 0;
  std::array<std::string_view, SKL_CODE_PARTS> parts;
  std::array<std::uint8_t, SKL_CODE_PARTS> widths{};
};

// The positions at which the line changes, in order. Line 0 is none.
struct LineChange {
  std::uint32_t position;
  std::uint32_t line;
};
using LineTable = std::vector<LineChange>;

struct InterpreterKind {
  const char* name;
  recording::Language language;
  const char* command;          // in the name of its executable and of its library
  const char* exported_symbol;  // a function that every build exports, and nothing else does
  InterpreterBuild (*inspect)(const elf::ElfFile& file);
  LineTable (*decode_lines)(const RawCode& code);  // null if a position is a line
  const char* top_level_name;                      // for code that has none
  // Its reader: as a BPF object, and compiled for the collector.
  const void* (*object)(std::size_t* size);
  int (*begin)(skl_script_reader* reader);
  int (*step)(skl_script_reader* reader);
};

extern const InterpreterKind kPython, kRuby, kPhp;
// A kind's place here is its reader's number.
inline constexpr std::array kInterpreterKinds{&kPython, &kRuby, &kPhp};

template <typename Layout>
skl_script_layout to_script_layout(const Layout& layout) {
  skl_script_layout words{};
  static_assert(sizeof layout <= sizeof words);
  std::memcpy(&words, &layout, sizeof layout);
  return words;
}

// For a decoder, which gives positions in order.
inline void add_line(LineTable& table, std::uint64_t position, std::int64_t line) {
  const auto known = static_cast<std::uint32_t>(line > 0 && line <= INT32_MAX ? line : 0);
  if (position >= SKL_UNKNOWN_POSITION) return;
  if (!table.empty() && table.back().position == position) table.pop_back();
  if (table.empty() || table.back().line != known) table.push_back({static_cast<std::uint32_t>(position), known});
}

}  // namespace skewless::runtimes
