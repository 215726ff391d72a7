// Giving names to the frames of a recording.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/user.h"
#include "core/recording/records.h"

namespace skewless::symbols {

// What a capture still holds of a module. The descriptors are borrowed.
struct HeldFile {
  int file = -1;             // the file that ran
  int root = -1;             // the target's root directory; -1 for ours
  std::optional<User> user;  // the target's: no path that the file names is read unless this user may read it
};

// Long after the capture, a file still leads only to what its process could read. Nothing stands for root.
inline std::optional<User> user_of(const recording::Module& module) {
  return module.uid != 0 ? std::optional(User{module.uid, module.gid, module.groups}) : std::nullopt;
}

// Any of these may be empty.
struct SymbolizeOptions {
  std::vector<std::string> symbol_directories;
  std::vector<std::string> source_directories;  // for source maps
  std::function<HeldFile(recording::ModuleId)> held;
  std::function<void(std::string_view)> progress;  // a status line; an empty one clears it
  std::function<void(std::string_view)> warn;      // a sentence
  bool source_lines = true;                        // false: from symbol tables alone, which is much faster
};

// One Name for each offset, in the same order. It never throws.
//
// Without a held file it opens `module.path` and checks that it is the file that ran; failing that, it names from a
// debug file alone. Kernel and JIT frames, whose names come from elsewhere, get a placeholder that is not `named`.
// Files are parsed in a sandboxed child, which is reaped before this returns.
std::vector<recording::Name> name_offsets(const recording::Module& module, std::span<const std::uint64_t> offsets,
                                          const SymbolizeOptions& options);

// Where to look for better names than the stored ones. Frames that have none at all are always looked up, and
// scripts only if there are source directories.
enum class Resymbolize : std::uint8_t {
  none,
  scripts,        // only in scripts that had no source map
  unnamed,        // in files that have a frame without a symbol
  without_lines,  // in files that have a frame without a source line
};

// The names that a recording lacks, and better ones than it has: for each file its Module and then its Names, as they
// could be appended. `name` is for messages.
std::vector<recording::Record> find_names(int recording_fd, const std::string& name, Resymbolize resymbolize,
                                          const SymbolizeOptions& options);

// Appends, after the last intact chunk of a recording, a Name for each frame that has none and is not JIT code; of
// scripts, only JavaScript gets any. Throws if the recording cannot be read or written; the names written until then
// stay.
void append_names(int recording_fd, const SymbolizeOptions& options);

}  // namespace skewless::symbols
