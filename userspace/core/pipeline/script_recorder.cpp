#include "core/pipeline/script_recorder.h"

#include <algorithm>

#include "core/base/strings.h"
#include "core/recording/script_urls.h"

namespace skewless::pipeline {
namespace {

constexpr Address kScriptWord = Address{1} << 62;
constexpr std::uint32_t kMostFunctionIds = (1 << 30) - 1;
// Past this, the next segment numbers the functions that it meets afresh.
constexpr std::size_t kMostFunctionsKept = 100'000;

const runtimes::ScriptCode& lock_wait_code() {
  static const runtimes::ScriptCode code{.function = {"[waiting for the GIL]"}};
  return code;
}

}  // namespace

void ScriptRecorder::choose_module(const runtimes::InterpreterKind& kind, const process::Origin& origin) {
  Module& module = modules_[{&kind, origin.root.get(), origin.user ? origin.user->uid : 0}];
  if (!module.held)
    module.held = std::make_shared<process::MappedFile>(process::MappedFile{.id = files_.new_id(), .origin = origin});
  module_ = module.held->id;
  if (std::exchange(module.segment, segment_) == segment_) return;
  const User user = origin.user.value_or(User{});
  writer_.add(recording::Module{.id = module_,
                                .kind = recording::ModuleKind::script,
                                .path = fmt::format("[{}]", kind.command),
                                .uid = user.uid,
                                .gid = user.gid,
                                .groups = user.groups});
}

Address ScriptRecorder::word_of(const runtimes::InterpreterKind& kind, const runtimes::ScriptCode& code,
                                std::uint32_t line, std::uint32_t column) {
  constexpr std::uint64_t kOdd = 0x9e3779b97f4a7c15;
  Defined& function = functions_[code.identity + kOdd * (std::uint64_t{module_} << 32 | column)];
  if (function.id == 0) function.id = last_function_ = last_function_ % kMostFunctionIds + 1;
  if (std::exchange(function.segment, segment_) != segment_)
    writer_.add(recording::ScriptCode{module_, function.id, code.is_stub ? recording::Language::other : kind.language,
                                      recording::without_url_secrets(code.function), code.first_column, column,
                                      code.script_length});
  return kScriptWord | recording::ScriptPosition{function.id, line}.offset();
}

recording::Frame ScriptRecorder::frame_of(Address word) const { return {module_, word & ~kScriptWord}; }

void ScriptRecorder::merge_vm_passes(StackView stack) {
  const runtimes::ScriptStack& script = *stack.script;
  std::size_t sent = 0, next = 0;
  for (const Address word : stack.user) {
    if (!runtimes::is_vm_pass_mark(word)) {
      if (!is_script_word(word)) merged_.push_back(word);
      continue;
    }
    sent += word - SKL_VM_PASS_MARK;
    for (; sent < script.starts.size() && next < script.starts[sent]; ++next) {
      const runtimes::ScriptFrame& frame = script.frames[next];
      if (frame.code)
        merged_.push_back(word_of(*script.interpreter.file->kind, *frame.code, frame.line, frame.column));
      else if (!is_script_word(frame.native))
        merged_.push_back(frame.native);
    }
  }
}

// What an interpreter has compiled has no name of its own: its time is that of the script frame that it runs.
// Returns whether such code runs the innermost one. It may call a helper without noting its position, so what the frame
// holds then is that of some earlier call.
bool ScriptRecorder::leave_out_jit_code(const process::Process& process, StackView& stack, Nanos time) {
  constexpr Address kLargestFunction = 4096;
  const runtimes::MappedInterpreter& interpreter = stack.script->interpreter;
  const runtimes::InterpreterBuild& build = interpreter.file->build;
  without_jit_code_.clear();
  bool runs_innermost = false;
  for (std::size_t i = stack.user.size(); i-- > 0;) {
    const Address pc = stack.user[i];
    const process::Mapping* mapping = interpreter.contains(pc) ? nullptr : process.memory.find(pc, time);
    const Address callers = mapping != nullptr ? mapping->backing->jit_callers : 0;
    const Address caller = without_jit_code_.empty() ? 0 : without_jit_code_.back();
    const bool is_left_out = callers != 0 && (interpreter.contains(caller) || caller - callers < kLargestFunction);
    const bool is_script = is_left_out && callers == interpreter.bias + build.jit.frames.callers;
    runs_innermost = is_script || (runs_innermost && !interpreter.is_loop(pc));
    if (!is_left_out)
      without_jit_code_.push_back(pc);
    else if (is_script && build.jit.may_replace_loop && !interpreter.is_loop(caller))
      without_jit_code_.push_back(interpreter.bias + build.loop.start);
  }
  std::ranges::reverse(without_jit_code_);
  stack.user = without_jit_code_;
  return runs_innermost;
}

std::span<const Address> ScriptRecorder::merge(const process::Process& process, StackView stack, Nanos time) {
  const runtimes::ScriptStack& script = *stack.script;
  const runtimes::InterpreterKind& kind = *script.interpreter.file->kind;
  // Under PYTHONPERFSUPPORT each call of the loop comes from generated code that is named after the same function.
  const auto is_trampoline = [&](std::size_t index) {
    if (script.frames.empty() || index == 0 || script.interpreter.contains(stack.user[index]) ||
        !script.interpreter.is_loop(stack.user[index - 1]))
      return false;
    const process::Mapping* mapping = process.memory.find(stack.user[index], time);
    return mapping != nullptr && mapping->backing->inode == 0;
  };
  merged_.clear();
  if (!script.frames.empty() || script.waits_for_lock) choose_module(kind, process.origin);
  if (kind.attach != nullptr) {
    merge_vm_passes(stack);
    return merged_;
  }
  if (script.waits_for_lock) merged_.push_back(word_of(kind, lock_wait_code(), 0));
  const bool lacks_line = script.interpreter.has_jit_code && !script.frames.empty() &&
                          leave_out_jit_code(process, stack, time) &&
                          !script.interpreter.file->build.jit.keeps_position;
  // A greenlet runs on top of the native frames of the one that started it, without that one's script frames.
  const auto is_greenlets = [&](Address pc) {
    const process::Mapping* mapping = process.memory.find(pc, time);
    return mapping != nullptr && contains(mapping->backing->path, "/_greenlet.");
  };
  script.place_among(stack.user, stack.is_complete, is_greenlets, places_);
  std::size_t next = 0;
  for (std::size_t index = 0; index <= stack.user.size(); ++index) {
    for (; next < places_.size() && places_[next] == index; ++next)
      merged_.push_back(
          word_of(kind, *script.frames[next].code, next == 0 && lacks_line ? 0 : script.frames[next].line));
    if (index < stack.user.size() && !is_script_word(stack.user[index]) && !is_trampoline(index))
      merged_.push_back(stack.user[index]);
  }
  return merged_;
}

void ScriptRecorder::count(StackView stack, Nanos time) {
  if (!stack.script->is_in_script_code(stack.user)) return;
  ++counts_[stack.script->interpreter.file].at(stack.script->end);
  last_counted_ = time;
}

void ScriptRecorder::write_counts() {
  for (const auto& [interpreter, counts] : std::exchange(counts_, {})) {
    for (std::size_t end = 0; end < counts.size(); ++end) {
      if (counts[end] == 0) continue;
      const std::string outcome(runtimes::name_of(static_cast<skl_script_end>(end)));
      writer_.add(recording::ScriptWalks{last_counted_, interpreter->name, outcome, counts[end]});
    }
  }
}

void ScriptRecorder::end_segment(HeldFiles& held) {
  for (const auto& [key, module] : modules_)
    if (module.segment == segment_) held.emplace(module.held->id, module.held);
  // No process has that root any more.
  std::erase_if(modules_, [](const auto& entry) { return entry.second.held->origin.root.use_count() == 1; });
  ++segment_;
  if (functions_.size() > kMostFunctionsKept) functions_ = {};
}

}  // namespace skewless::pipeline
