// Merging script frames into a native stack, and writing the records that they need.
#pragma once

#include <map>

#include "core/pipeline/destination.h"
#include "core/pipeline/stack.h"
#include "core/process/file_cache.h"
#include "core/recording/writer.h"

namespace skewless::pipeline {

class ScriptRecorder {
 public:
  ScriptRecorder(process::FileCache& files, recording::Writer& writer) : files_(files), writer_(writer) {}

  // The user stack in its true order, leaf first. A word is an address or, by is_script_word(), a script frame. It
  // lasts until the next call.
  std::span<const Address> merge(const process::Process& process, StackView stack, Nanos time);
  static bool is_script_word(Address word) { return word >> 62 == 1; }
  recording::Frame frame_of(Address word) const;  // for a word of that stack

  // For each sample of a running thread in a process with an interpreter.
  void count(StackView stack, Nanos time);
  void write_counts();
  // Adds its modules to `held`, for their origins.
  void end_segment(HeldFiles& held);

 private:
  struct Defined {
    std::uint32_t id = 0;
    std::uint32_t segment = 0;  // the last that has it
  };
  // A script's path means something only to a process with the same root and rights, so each such has its module.
  struct Module {
    std::shared_ptr<process::MappedFile> held;
    std::uint32_t segment = 0;
  };
  void choose_module(const runtimes::InterpreterKind& kind, const process::Origin& origin);
  // Returns whether the leaf was in the code of a script.
  bool leave_out_jit_code(const process::Process& process, StackView& stack, Nanos time);
  void merge_vm_passes(StackView stack);
  Address word_of(const runtimes::InterpreterKind& kind, const runtimes::ScriptCode& code, std::uint32_t line,
                  std::uint32_t column = 0);

  process::FileCache& files_;
  recording::Writer& writer_;
  std::uint32_t segment_ = 1;
  std::map<std::tuple<const runtimes::InterpreterKind*, const Fd*, uid_t>, Module> modules_;
  recording::ModuleId module_ = 0;           // of the stack at hand
  IdMap<std::uint64_t, Defined> functions_;  // by identity, module and column
  std::uint32_t last_function_ = 0;
  std::map<std::shared_ptr<const runtimes::Interpreter>, std::array<std::uint64_t, SKL_SCRIPT_END_COUNT>> counts_;
  Nanos last_counted_ = 0;
  std::vector<std::size_t> places_;
  std::vector<Address> without_jit_code_;
  std::vector<Address> merged_;
};

}  // namespace skewless::pipeline
