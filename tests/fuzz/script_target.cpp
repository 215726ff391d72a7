// The decoders of names and line tables, and the readers of frames on memory that holds anything.
#include <algorithm>

#include "capture/runtimes/common/host_reader.h"
#include "capture/runtimes/common/kinds.h"
#include "capture/runtimes/php/offsets.h"
#include "capture/runtimes/python/debug_offsets.h"
#include "capture/runtimes/python/offsets.h"
#include "capture/runtimes/ruby/offsets.h"
#include "core/elf/bytes.h"
#include "core/scripts/script_code.h"
#include "fuzz/targets.h"

namespace skewless::fuzz::script {
namespace {

using namespace std::string_literals;
using runtimes::InterpreterKind;

std::size_t decode(const InterpreterKind& kind, std::string_view record) {
  const runtimes::ScriptCode code = runtimes::parse_script_code(kind, record);
  touch(code.function.function);
  touch(code.function.file);
  expect(
      std::ranges::adjacent_find(code.lines, std::greater_equal{}, &runtimes::LineChange::position) == code.lines.end(),
      "positions rise");
  expect(code.lines.size() <= 8 * record.size(), "a table is no larger than its bits");
  return code.line_at(2) != 0 ? 1 : 0;
}

std::size_t parse_code(std::string_view input) {
  std::size_t found = 0;
  for (const InterpreterKind* kind : runtimes::kInterpreterKinds)
    if (const std::size_t lines = decode(*kind, input); kind->decode_lines != nullptr) found += lines;
  return found;
}

std::string code_seed(std::uint32_t version, const std::string& lines, const std::string& index = "") {
  const std::array<std::uint16_t, SKL_CODE_PARTS> bytes{1, 4, 4, static_cast<std::uint16_t>(lines.size()),
                                                        static_cast<std::uint16_t>(index.size())};
  return packed(skl_record{}, std::uint64_t{1}, 7U, version, bytes) + "\0\2\4\x0c\0\0"s + "Af\0\xe4\0\0\xf6\1\0"s +
         lines + index;
}

std::vector<std::string> code_seeds() {
  return {code_seed(309, "\0\1\6\xff\4\2"s), code_seed(310, "\4\1\2\x80\6\xfe"s),
          code_seed(311, "\x80\0\xd9\4\x08\xf0\x45\1\0\1\1\xf8\xe8\3"s),
          code_seed(304, packed(3U, 0U, 0U, 5U, 0U, 0U),
                    packed(0x4081ULL) + std::string(56, '\0') + std::string(64, '\1'))};
}

// The input is the target's memory, from address kBase on.
constexpr Address kBase = 0x1000;

std::size_t walk(const InterpreterKind& kind, const skl_script_layout& layout, std::string_view memory) {
  static const auto reader = std::make_unique<runtimes::HostReader>();
  static const auto stack = std::make_unique<skl_script_stack>();
  std::ranges::fill(reader->threads, skl_script_thread{});
  std::ranges::fill(reader->own, 0);
  reader->task = {
      .process = {.bias = kBase}, .salt = 1, .thread_pointer = kBase + 8, .futex = kBase, .is_main_thread = 1};
  reader->layout = layout;
  reader->read = [&](void* to, std::size_t bytes, Address address) {
    const std::string_view there = elf::bytes_from(memory, address - kBase);
    if (there.size() < bytes) return false;
    std::memcpy(to, there.data(), bytes);
    return true;
  };
  reader->send = [&](std::string_view record) { decode(kind, record); };
  reader->walk(kind, *stack);
  expect(stack->count <= SKL_MAX_SCRIPT_FRAMES && stack->end <= SKL_SCRIPT_RING_FULL, "a walk ends with a reason");
  expect(stack->count == 0 || stack->end <= SKL_SCRIPT_DEPTH_LIMIT, "a walk that fails gives no frames");
  return stack->count;
}

std::size_t parse_frames(std::string_view memory) {
  std::size_t frames = 0;
  for (const auto& offsets : runtimes::python::kOffsets)
    frames += walk(runtimes::kPython, runtimes::to_script_layout(offsets.layout), memory);
  constexpr skl_thread_locals kLocals{.distance = -8, .words = 2};
  for (ruby_layout layout : runtimes::ruby::kOffsets) {
    layout.thread_locals = kLocals;
    layout.symbols = 8;
    frames += walk(runtimes::kRuby, runtimes::to_script_layout(layout), memory);
  }
  for (php_layout layout : runtimes::php::kOffsets) {
    frames += walk(runtimes::kPhp, runtimes::to_script_layout(layout), memory);
    layout.thread_locals = kLocals;
    frames += walk(runtimes::kPhp, runtimes::to_script_layout(layout), memory);
  }
  runtimes::python::layout_from_debug_offsets(memory, runtimes::python::kOffsets[0].layout);
  return frames;
}

// Memory in which objects lie 256 bytes apart.
struct Heap {
  std::string bytes = std::string(SKL_PAGE_BYTES, '\0');

  static Address at(std::uint64_t object) { return kBase + 256 * object; }
  template <typename T>
  void set(std::size_t object, std::size_t offset, T value) {
    bytes.replace(256 * object + offset, sizeof value, packed(value));
  }
};

std::string python_seed() {
  enum { kRuntime, kInterpreter, kThread, kFrame, kCode, kCodeType, kText, kTextType };
  const python_layout& layout = runtimes::python::kOffsets[0].layout;
  Heap heap;
  heap.set(kRuntime, layout.runtime_interpreters, Heap::at(kInterpreter));
  heap.set(kInterpreter, layout.interpreter_threads, Heap::at(kThread));
  heap.set(kThread, layout.thread_id, kBase);
  heap.set(kThread, layout.thread_frame, Heap::at(kFrame));
  heap.set(kFrame, layout.frame_code, Heap::at(kCode));
  heap.set(kCode, 0, 1);
  heap.set(kCode, layout.object_type, Heap::at(kCodeType));
  heap.set(kCodeType, layout.type_size, layout.code_bytes);
  for (const std::size_t field : {layout.code_name, layout.code_file, layout.code_lines})
    heap.set(kCode, field, Heap::at(kText));
  heap.set(kText, layout.object_type, Heap::at(kTextType));
  heap.set(kText, layout.text_length, 2);
  heap.set(kText, layout.text_state, 25 << layout.text_kind_shift);
  heap.set(kTextType, layout.type_flags, PYTHON_IS_TEXT);
  return heap.bytes;
}

std::string ruby_seed() {
  enum { kVariable, kContext, kThread, kStack, kEnvironment, kIseq, kBody, kText };
  const ruby_layout& layout = runtimes::ruby::kOffsets[0];
  Heap heap;
  heap.set(kVariable, 0, Heap::at(kContext));
  for (const std::size_t field : {layout.context_stack, layout.context_frame})
    heap.set(kContext, field, Heap::at(kStack));
  heap.set(kContext, layout.context_stack_words, 2 * layout.frame_bytes / 8);
  heap.set(kContext, layout.context_thread, Heap::at(kThread));
  heap.set(kThread, layout.thread_context, Heap::at(kContext));
  heap.set(kStack, layout.frame_pc, 8);
  heap.set(kStack, layout.frame_iseq, Heap::at(kIseq));
  heap.set(kStack, layout.frame_environment, Heap::at(kEnvironment));
  heap.set(kEnvironment, 0, RUBY_FRAME_FINISH | RUBY_ENVIRONMENT_LOCAL | 1);
  heap.set(kIseq, 0, RUBY_KIND_ISEQ);
  heap.set(kIseq, layout.iseq_body, Heap::at(kBody));
  heap.set(kBody, layout.body_size, 4);
  for (const std::size_t field : {layout.body_path, layout.body_label}) heap.set(kBody, field, Heap::at(kText));
  heap.set(kText, 0, RUBY_TYPE_STRING | 3 << 14);
  return heap.bytes;
}

std::string php_seed() {
  enum { kGlobals, kFrame = 3, kFunction, kText };
  const php_layout& layout = runtimes::php::kOffsets[0];
  Heap heap;
  heap.set(kGlobals, layout.globals_frame, Heap::at(kFrame));
  heap.set(kFrame, layout.frame_function, Heap::at(kFunction));
  heap.set(kFrame, layout.frame_flags, PHP_CALL_TOP);
  heap.set(kFunction, 0, PHP_USER_FUNCTION);
  heap.set(kFunction, layout.function_size, 1);
  for (const std::size_t field : {layout.function_name, layout.function_file})
    heap.set(kFunction, field, Heap::at(kText));
  heap.set(kText, layout.text_type, PHP_TYPE_STRING);
  heap.set(kText, layout.text_length, 3);
  return heap.bytes;
}

std::vector<std::string> frame_seeds() { return {python_seed(), ruby_seed(), php_seed()}; }

}  // namespace
}  // namespace skewless::fuzz::script

const skewless::fuzz::Target skewless::fuzz::kScriptCode{"script_code", script::parse_code, script::code_seeds};
const skewless::fuzz::Target skewless::fuzz::kScriptFrames{"script_frames", script::parse_frames, script::frame_seeds};
