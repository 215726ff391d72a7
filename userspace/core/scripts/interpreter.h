// What the collector needs to know of a kind of interpreter, and of one build of it.
#pragma once

#include <array>
#include <cstring>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "abi/scripts.h"
#include "abi/table.h"
#include "core/elf/elf_file.h"
#include "core/process/address_space.h"
#include "core/recording/records.h"
#include "core/unwind/cfi.h"

struct skl_script_reader;

namespace skewless::runtimes {

// An SKL_RULE_JIT and the start of its callers, or nothing.
struct JitRule {
  skl_rule rule{};
  std::uint64_t callers = 0;
};

// The compiler that an interpreter may hand its scripts to.
struct InterpreterJit {
  JitRule frames{};                  // in the file's addresses
  bool is_in_shared_memory = false;  // and private memory then holds regular expressions
  bool may_replace_loop = false;     // its code may run frames with no call of the loop on the stack
  bool keeps_position = false;       // otherwise the innermost frame's is left from an earlier time
};

struct InterpreterBuild {
  std::string version;                      // "3.11"
  std::optional<skl_script_layout> layout;  // nothing if we cannot read this version
  // The native function of which one call runs the frames up to an entry frame. Empty if it is not found.
  unwind::FunctionRange loop{};
  InterpreterJit jit{};
  bool may_load_module = false;  // that InterpreterKind::inspect_module knows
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

struct ScriptCode;
struct ScriptFrame;

struct SampleContext {
  const process::AddressSpace& memory;
  Nanos time = 0;
  bool is_read_late = false;  // from a copy of its stack, and from the heap as it is now
};

// Makes the frames of one virtual machine out of what its reader has sent, where that is more than a lookup.
class FrameResolver {
 public:
  virtual ~FrameResolver() = default;
  // For each frame that was sent, leaf first. `code` is null for a native one. A result other than SKL_SCRIPT_COMPLETE
  // is counted, and the frames are kept.
  virtual skl_script_end expand(const SampleContext& sample, const skl_script_frame& sent,
                                const std::shared_ptr<const ScriptCode>& code, std::vector<ScriptFrame>& frames) = 0;
};

// Gives fewer bytes, or none, where memory cannot be read. It may be kept for as long as the process is known.
using ReadMemory = std::function<std::string(Address address, std::size_t bytes)>;

using ProcessWords = std::array<Address, std::extent_v<decltype(skl_script_process::addresses)>>;

// A virtual machine in one process.
struct Attachment {
  std::string version;
  std::optional<skl_script_layout> layout{};  // nothing if we cannot read this version
  skl_vm_code vm_code{};
  ProcessWords addresses{};
  std::shared_ptr<FrameResolver> resolver{};
  Address unloadings = 0;  // of a 64-bit count that rises before the machine frees what frames have pointed to
  bool unloads_uncounted = false;
};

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

  // For a virtual machine, whose reader alternates with the native walk. It takes the place of `inspect`, and is asked
  // again for as long as it gives nothing, which means that the machine is still starting.
  std::optional<Attachment> (*attach)(const elf::ElfFile& file, Address bias, const ReadMemory& read) = nullptr;
  void (*name_code)(const RawCode& raw, ScriptCode& code) = nullptr;  // corrects the usual names
  bool keeps_records = false;                                         // for its FrameResolver
  const char* library = nullptr;                                      // in the name of its library, if `command` is not
  // For an interpreter. What any file of its process, such as a module that it may load, adds for the reader.
  std::optional<ProcessWords> (*inspect_module)(const elf::ElfFile& file) = nullptr;
};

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
