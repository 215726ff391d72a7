// Records of code: modules, the frames in them, and their names.
// `kKind` and the order in `fields()` are the format: see records.h.
#pragma once

#include <vector>

#include "core/recording/record_fields.h"

namespace skewless::recording {

enum class ModuleKind : std::uint8_t {
  file,      // a frame's offset is a FileOffset
  vdso,      // likewise, into `image`
  kernel,    // a frame's offset is an Address
  jit,       // one process's executable memory that has no file; an Address
  unmapped,  // an Address in no known mapping
  script,    // an interpreter's code; a ScriptPosition
};

struct Module {
  static constexpr int kKind = 5;
  ModuleId id = 0;
  ModuleKind kind{};
  std::string path;      // as the process saw it
  std::string build_id;  // raw bytes, or empty
  std::uint64_t size = 0;
  Nanos modified_unix = 0;  // with `size`, tells a file without a build id from its replacement
  std::string image;        // of the vDSO
  ProcessId process = 0;    // of JIT code
  // Of the process that first mapped it: no file that it names is read unless this user may read it.
  std::uint32_t uid = 0, gid = 0;
  std::vector<std::uint32_t> groups;
  auto fields() { return std::tie(id, kind, path, build_id, size, modified_unix, image, process, uid, gid, groups); }
};

// A sampled instruction, or the last byte of a call: a return address has had 1 taken off.
struct Frame {
  static constexpr int kKind = 6;
  ModuleId module = 0;
  std::uint64_t offset = 0;
  auto fields() { return std::tie(module, offset); }
};

// The offset of a frame in a `script` module.
struct ScriptPosition {
  std::uint32_t code = 0;  // the id of a ScriptCode
  std::uint32_t line = 0;  // 0 if unknown

  std::uint64_t offset() const { return std::uint64_t{code} << 32 | line; }
  static ScriptPosition at(std::uint64_t offset) {
    return {static_cast<std::uint32_t>(offset >> 32), static_cast<std::uint32_t>(offset)};
  }
};

// A function that a frame is in, and the place in that function.
struct SourceFrame {
  std::string function;  // demangled
  std::string file;      // empty if unknown
  std::uint32_t line = 0;
  // Where a native function is declared, if it is local to its source file, so that another may have its name.
  std::uint32_t declared_line = 0;
  std::string declared_file;  // empty if it is `file`
  // Of native code: what a compiler needs to find the place again.
  std::string linkage_name;  // empty if it is `function`
  std::uint32_t start_line = 0;
  std::uint32_t discriminator = 0;  // tells apart the blocks of one line; by a source map, the function's column

  bool operator==(const SourceFrame&) const = default;
  auto fields() {
    return std::tie(function, file, line, declared_line, declared_file, linkage_name, start_line, discriminator);
  }
};

enum class SymbolStatus : std::uint8_t {
  named,
  no_symbol,     // the file has no symbol there; the function is called "LIBRARY+0xOFFSET"
  file_missing,  // the file was gone, unreadable or another one; likewise
  no_jit_name,   // no perf map or jitdump covers it
  not_mapped,    // in no known mapping
};
std::string_view name_of(SymbolStatus status);

// The name of every frame with this module and offset. Repeated, the later one wins. A script's frame needs none: if
// it has one that is `named`, that is its place by a source map.
struct Name {
  static constexpr int kKind = 9;
  ModuleId module = 0;
  std::uint64_t offset = 0;
  SymbolStatus status{};
  std::vector<SourceFrame> functions;  // the real function, then those inlined into it; never empty
  auto fields() { return std::tie(module, offset, status, functions); }
};

struct JitLine {
  std::uint32_t offset = 0;  // from the start of the code
  std::uint32_t line = 0;
  auto fields() { return std::tie(offset, line); }
};

enum class Language : std::uint8_t { other, javascript, python, java, dotnet, webassembly, ruby, php, erlang };

// Code that a runtime generated. It names a `jit` module's frames from `time` until other code takes its place.
struct JitCode {
  static constexpr int kKind = 10;
  ModuleId module = 0;
  Nanos time = 0;
  Address start = 0;
  std::uint64_t size = 0;
  Language language{};  // `other` is a runtime's stub, not a script
  SourceFrame function;
  std::vector<JitLine> lines;
  auto fields() { return std::tie(module, time, start, size, language, function, lines); }
};

// A function of an interpreted program. It comes before the first frame in it, in every segment that has one.
struct ScriptCode {
  static constexpr int kKind = 18;
  ModuleId module = 0;
  std::uint32_t id = 0;  // unique in the module
  Language language{};
  SourceFrame function;  // with the line at which it begins
  // What a source map needs. Columns count UTF-16 units from 1, and all three are 0 if unknown.
  std::uint32_t first_column = 0;
  std::uint32_t column = 0;  // of its frames: a function has a record for each
  std::uint32_t script_length = 0;

  auto fields() { return std::tie(module, id, language, function, first_column, column, script_length); }
};

}  // namespace skewless::recording
