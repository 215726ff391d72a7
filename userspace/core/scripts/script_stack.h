// The script frames of one sample, and their places among its native frames.
#pragma once

#include <functional>

#include "core/scripts/script_code.h"

namespace skewless::runtimes {

// A file that holds an interpreter.
struct Interpreter {
  const InterpreterKind* kind = nullptr;
  std::string name;  // "Python 3.11"
  InterpreterBuild build;
  std::vector<unwind::FunctionRange> loop_code;  // sorted. Empty until it has been sought, and then has all its parts.
  ElfAddress anchor = 0;                         // some function's address, and where that is in the file
  FileOffset anchor_offset = 0;
};

// That file in a process.
struct MappedInterpreter {
  std::shared_ptr<const Interpreter> file;
  Address bias = 0;
  Address start = 0, end = 0;  // of its code
  skl_vm_code vm_code{};
  bool has_jit_code = false;  // in a mapping with jit_callers

  bool contains(Address pc) const { return pc >= start && pc < end; }
  bool is_loop(Address pc) const;
};

inline bool is_vm_pass_mark(Address word) { return word / SKL_VM_PASS_MARK == 1; }

struct ScriptStack : std::enable_shared_from_this<ScriptStack> {
  ScriptStack(MappedInterpreter of, skl_script_end why) : interpreter(std::move(of)), end(why) {}

  MappedInterpreter interpreter;
  skl_script_end end;
  bool waits_for_lock = false;
  std::vector<ScriptFrame> frames;  // leaf first
  // For a virtual machine: how many of them there are before each frame that its reader sent, and after the last.
  std::vector<std::uint32_t> starts;

  // Sets, for each frame, how many of the native ones (leaf first) are nearer to the leaf than it. They never fall.
  void place_among(std::span<const Address> native, bool native_is_complete,
                   const std::function<bool(Address)>& switches_stacks, std::vector<std::size_t>& places) const;
  // False for a thread that has nothing to do with the interpreter, or not yet.
  bool is_in_script_code(std::span<const Address> native) const;
};

// Why a sample has no script frames, or "complete".
std::string_view name_of(skl_script_end end);

}  // namespace skewless::runtimes
