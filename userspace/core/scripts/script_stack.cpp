#include "core/scripts/script_stack.h"

#include <algorithm>

namespace skewless::runtimes {

bool MappedInterpreter::is_loop(Address pc) const {
  const std::span<const unwind::FunctionRange> parts = file->loop_code;
  if (parts.empty() || pc - bias - parts.front().start >= parts.back().end - parts.front().start) return false;
  return std::ranges::upper_bound(parts, pc - bias, {}, &unwind::FunctionRange::end)->start <= pc - bias;
}

// Each native call of the loop owns a run of frames, up to an entry frame. The innermost call and the innermost run do
// not begin at the same instant, so either can be one ahead: they are paired from the root. A stack that is truncated,
// or on which fibers have been switched, is paired from the leaf.
void ScriptStack::place_among(std::span<const Address> native, bool native_is_complete,
                              const std::function<bool(Address)>& switches_stacks,
                              std::vector<std::size_t>& places) const {
  const auto is_loop = [&](Address pc) { return interpreter.is_loop(pc); };
  const std::ptrdiff_t loops = std::ranges::count_if(native, is_loop);
  const std::ptrdiff_t runs = std::ranges::count(frames, true, &ScriptFrame::is_entry);
  const bool from_root = native_is_complete && end == SKL_SCRIPT_COMPLETE && std::abs(loops - runs) <= 1 &&
                         (loops <= runs || std::ranges::none_of(native, switches_stacks));

  auto next = native.begin();
  // With no loop to go by, the frames stand before those that the interpreter has called last.
  auto place = std::ranges::find_if(native, [&](Address pc) { return interpreter.contains(pc); });
  const auto take_loop = [&] {
    next = std::find_if(next, native.end(), is_loop);
    if (next != native.end())
      place = next++;
    else if (!native_is_complete)
      place = native.end();
  };
  if (from_root && loops > runs) take_loop();
  if (from_root && loops > 0 && loops < runs)
    place = native.begin();
  else
    take_loop();
  places.clear();
  for (const ScriptFrame& frame : frames) {
    places.push_back(static_cast<std::size_t>(place - native.begin()));
    if (frame.is_entry) take_loop();
  }
}

bool ScriptStack::is_in_script_code(std::span<const Address> native) const {
  if (skl_is_vm(&interpreter.vm_code) != 0)
    return std::ranges::any_of(native, [&](Address pc) {
      return is_vm_pass_mark(pc) || pc - interpreter.vm_code.start < interpreter.vm_code.bytes;
    });
  if (interpreter.file->kind->attach != nullptr && end == SKL_SCRIPT_NOT_READ) return false;  // it is starting
  if (end == SKL_SCRIPT_COMPLETE || !frames.empty()) return !frames.empty();
  const bool knows_loop = interpreter.file->build.loop.end != 0;
  return std::ranges::any_of(
      native, [&](Address pc) { return knows_loop ? interpreter.is_loop(pc) : interpreter.contains(pc); });
}

std::string_view name_of(skl_script_end end) {
  switch (end) {
    case SKL_SCRIPT_COMPLETE: return "complete";
    case SKL_SCRIPT_DEPTH_LIMIT: return "depth limit";
    case SKL_SCRIPT_UNREADABLE: return "unreadable memory";
    case SKL_SCRIPT_NO_THREAD: return "no thread state";
    case SKL_SCRIPT_RING_FULL: return "buffer full";
    case SKL_SCRIPT_NOT_READ: return "interpreter not yet recognized";
    case SKL_SCRIPT_UNKNOWN_VERSION: return "unsupported version";
    case SKL_SCRIPT_NO_READER: return "reader not loaded";
    case SKL_SCRIPT_CODE_FORGOTTEN: return "too much new code";
    case SKL_SCRIPT_CODE_GONE: return "compiled code was gone";
    case SKL_SCRIPT_FRAMES_ON_HEAP: return "a virtual thread's callers are on the heap";
    default: return "inconsistent frames";
  }
}

}  // namespace skewless::runtimes
