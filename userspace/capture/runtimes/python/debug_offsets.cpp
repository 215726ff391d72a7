#include "capture/runtimes/python/debug_offsets.h"

#include <cstdint>
#include <limits>

#include "core/elf/bytes.h"

namespace skewless::runtimes::python {
namespace {

// Moves through the table's words, and never back.
class Words {
 public:
  explicit Words(std::string_view bytes) : bytes_(bytes) {}

  std::uint64_t operator[](std::size_t index) const { return elf::load<std::uint64_t>(bytes_, 8 * (at_ + index)); }
  template <typename Matches>
  void seek(Matches matches) {
    for (++at_; is_sound() && !matches();) ++at_;
  }
  template <typename Field>
  void set(Field& field, std::uint64_t value) {
    fits_ = fits_ && value <= std::numeric_limits<Field>::max();
    field = static_cast<Field>(value);
  }
  bool is_sound() const { return fits_ && 8 * at_ < bytes_.size(); }

 private:
  std::string_view bytes_;
  std::size_t at_ = 0;
  bool fits_ = true;
};

void take_threads(Words& words, python_layout& layout) {
  // The cookie, version and free_threaded; the runtime's size, finalizing and interpreters_head; then an interpreter's
  // size, id, next and threads_head.
  words.set(layout.runtime_interpreters, words[5]);
  words.set(layout.interpreter_next, words[8]);
  words.set(layout.interpreter_threads, words[9]);
  // ceval_gil, gil_runtime_state, and its enabled, locked and holder
  words.seek([&] { return words[1] != 0 && words[4] - words[1] <= 16 && words[3] == words[4] + 8; });
  words.set(layout.interpreter_gil, words[0]);
  layout.interpreter_freed_code = 0;
  // A thread's prev, next, interp, current_frame, and perhaps base_frame
  words.seek([&] { return words[0] == 0 && words[1] == layout.thread_next && words[2] == layout.thread_interpreter; });
  words.set(layout.thread_frame, words[3]);
  words.set(layout.thread_base_frame, words[4] == words[3] + 8 ? words[4] : 0);
  // thread_id, native_thread_id, datastack_chunk and status
  words.seek(
      [&] { return words[0] > layout.thread_frame && words[1] == words[0] + 8 && words[3] < layout.thread_frame; });
  words.set(layout.thread_id, words[0]);
  words.set(layout.thread_bytes, words[0] + 8);
}

void take_code(Words& words, python_layout& layout) {
  // A frame's size, previous, executable, instr_ptr, localsplus and owner; without the GIL, stackpointer and tlbc_index
  words.seek([&] { return words[0] == words[4] + 8 && words[1] + words[2] == 8 && words[5] < words[4]; });
  words.set(layout.frame_previous, words[1]);
  words.set(layout.frame_code, words[2]);
  words.set(layout.frame_position, words[3]);
  words.set(layout.frame_bytes, words[4]);
  words.set(layout.frame_owner, words[5]);
  if (layout.free_threaded != 0) words.set(layout.frame_copy, words[7]);
  // Code's size, filename, name, qualname, linetable, firstlineno, three more, co_code_adaptive and co_tlbc
  words.seek([&] { return words[0] == words[9] + 8 && words[2] == words[1] + 8 && words[3] == words[1] + 16; });
  words.set(layout.code_file, words[1]);
  words.set(layout.code_name, words[3]);
  words.set(layout.code_lines, words[4]);
  words.set(layout.code_first_line, words[5]);
  // The table lacks this one. The reader refuses code in which it makes no sense.
  words.set(layout.code_first_traceable, words[9] - (layout.code_bytes - layout.code_first_traceable));
  words.set(layout.code_bytes, words[9]);
  if (layout.free_threaded != 0) words.set(layout.code_copies, words[10]);
  layout.code_version = 0;
}

}  // namespace

std::optional<python_layout> layout_from_debug_offsets(std::string_view runtime, python_layout newest) {
  python_layout& layout = newest;
  // The table does not say what a coroutine's states mean, so tasks cannot be followed.
  layout.generator_frame = 0;
  Words words(runtime);
  take_threads(words, layout);
  take_code(words, layout);
  words.seek([&] { return words[0] == layout.object_size && words[1] == layout.object_type; });
  words.seek([&] { return words[0] == layout.type_flags; });
  words.seek([&] { return words[0] == layout.object_size && words[1] == layout.bytes_data; });
  words.seek([&] {
    return words[0] == layout.text_state && words[1] == layout.text_length && words[2] == layout.text_ascii_data;
  });
  return runtime.starts_with("xdebugpy") && words.is_sound() ? std::optional(layout) : std::nullopt;
}

}  // namespace skewless::runtimes::python
