// CPython. bpf/runtimes/python.h reads its frames.
#include <fmt/core.h>
#include <pthread.h>

#include <algorithm>

#include "capture/runtimes/common/host_reader.h"
#include "capture/runtimes/common/jit_code.h"
#include "capture/runtimes/common/kinds.h"
#include "capture/runtimes/python/debug_offsets.h"
#include "capture/runtimes/python/offsets.h"
#include "core/elf/bytes.h"
#include "core/elf/find_symbol.h"
#include "python_reader.skel.h"

namespace skewless::runtimes::python {
namespace {

// 0 for one before 3.9.
unsigned version_of(const elf::ElfFile& file) {
  if (const auto symbol = elf::find_exported(file, "Py_Version")) {
    const auto hex = elf::load<std::uint32_t>(elf::bytes_at(file, symbol->st_value, 4), 0);
    return (hex >> 24) * 100 + (hex >> 16 & 0xff);
  }
  if (elf::find_exported(file, "PyModule_AddObjectRef")) return 310;
  return elf::find_exported(file, "PyFrame_GetBack") ? 309 : 0;
}

// From 3.13 the runtime begins with the offsets of its largest structures, which differ between patch releases.
bool take_own_offsets(std::string_view runtime, const Offsets& offsets, python_layout& layout) {
  const auto take = [&](std::uint16_t at, __u16& field) {
    const auto offset = elf::load<std::uint64_t>(runtime, at);
    field = static_cast<__u16>(offset);
    return offset != 0 && offset == field;
  };
  return runtime.starts_with("xdebugpy") && take(offsets.debug_runtime_interpreters, layout.runtime_interpreters) &&
         take(offsets.debug_interpreter_next, layout.interpreter_next) &&
         take(offsets.debug_interpreter_threads, layout.interpreter_threads) &&
         take(offsets.debug_interpreter_gil, layout.interpreter_gil) &&
         (offsets.debug_interpreter_freed_code == 0 ||
          take(offsets.debug_interpreter_freed_code, layout.interpreter_freed_code));
}

// From 3.15 the way into compiled code is a function of the interpreter's.
JitRule trace_rule(const elf::ElfFile& file, unsigned version) {
  constexpr int kWords = 64;
  if (const auto entry = elf::find_exported(file, "_PyJIT_Entry"))
    return jit_rule({entry->st_value, entry->st_value + entry->st_size}, 0, kWords);
  return version == 313 || version == 314 ? jit_rule(all_code_of(file), SKL_JIT_HAS_SHIM, kWords) : JitRule{};
}

InterpreterBuild inspect(const elf::ElfFile& file) {
  const unsigned version = version_of(file);
  const bool free_threaded = elf::find_exported(file, "_Py_DecRefShared").has_value();
  InterpreterBuild build{
      .version =
          version == 0 ? "before 3.9" : fmt::format("{}.{}{}", version / 100, version % 100, free_threaded ? "t" : "")};
  const GElf_Sym loop = elf::find_exported(file, kPython.exported_symbol).value_or(GElf_Sym{});
  build.loop = {loop.st_value, loop.st_value + loop.st_size};
  build.jit = {.frames = trace_rule(file, version), .keeps_position = true};
  build.may_load_module = version >= 314;

  const auto runtime = elf::find_exported(file, "_PyRuntime");
  const Offsets* offsets = nullptr;
  for (const Offsets& known : kOffsets)
    if (known.layout.version <= version && (known.layout.free_threaded != 0) == free_threaded) offsets = &known;
  if (!runtime || offsets == nullptr) return build;
  python_layout layout = offsets->layout;
  layout.runtime = runtime->st_value;
  // The table is of x86-64, and the GIL's two mutexes are larger on arm64.
  constexpr std::size_t kMutexBytesInTable = 40;
  layout.gil_bytes = static_cast<__u16>(layout.gil_bytes + 2 * (sizeof(pthread_mutex_t) - kMutexBytesInTable));
  const std::string_view own_offsets = elf::bytes_at(file, runtime->st_value, 2 * kKiB);
  if (version == layout.version) {
    if (version < 313 || take_own_offsets(own_offsets, *offsets, layout)) build.layout = to_script_layout(layout);
  } else if (const auto described = layout_from_debug_offsets(own_offsets, layout)) {
    build.layout = to_script_layout(*described);
    build.version += " (untested)";
  }
  return build;
}

// The module _asyncio, which may be built in, has _Py_AsyncioModuleDebugOffsets in a section of its own.
std::optional<ProcessWords> inspect_asyncio(const elf::ElfFile& file) {
  const auto section = file.section(".AsyncioDebug");
  if (!section) return std::nullopt;
  const std::string_view table = elf::bytes_at(file, section->header.sh_addr, section->header.sh_size);
  const auto word = [&](std::size_t index) { return static_cast<__u16>(elf::load<std::uint64_t>(table, 8 * index)); };
  const python_task_layout layout{word(0), word(1), word(2), word(3), word(4), word(5), word(6), word(11), word(12)};
  ProcessWords words{};
  std::memcpy(words.data(), &layout, sizeof layout);
  return words;
}

// 3.9 has pairs of steps, in bytes and in lines, to where a line begins. In 3.10 a pair is a line and its length.
LineTable decode_pairs(std::string_view bytes, std::int64_t line, bool lengths) {
  constexpr std::int8_t kNoLine = -128;
  LineTable table;
  add_line(table, 0, line);
  std::uint64_t position = 0;
  for (; bytes.size() >= 2; bytes.remove_prefix(2)) {
    const auto length = static_cast<std::uint8_t>(bytes[0]);
    const auto step = static_cast<std::int8_t>(bytes[1]);
    const bool has_line = !lengths || step != kNoLine;
    if (has_line) line += step;
    add_line(table, lengths ? position : position + length, has_line ? line : 0);
    position += length;
  }
  return table;
}

// Six bits to a byte, the lowest first, and the sign in the lowest bit.
std::int64_t signed_varint(std::string_view bytes) {
  std::int64_t value = 0;
  for (std::size_t i = 0; i < std::min<std::size_t>(bytes.size(), 6); ++i) {
    value |= std::int64_t{bytes[i] & 63} << (6 * i);
    if ((bytes[i] & 64) == 0) break;
  }
  return (value & 1) != 0 ? -(value >> 1) : value >> 1;
}

// From 3.11. Only an entry's first byte has its top bit set, so columns can be passed over unread.
LineTable decode_locations(std::string_view bytes, std::int64_t line) {
  enum { kSameLine = 10, kNoColumns = 13, kLong = 14, kNoLocation = 15 };
  LineTable table;
  std::uint64_t position = 0;
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    const auto first = static_cast<std::uint8_t>(bytes[at]);
    if (first < 0x80) continue;
    const int form = first >> 3 & 15;
    if (form == kNoColumns || form == kLong) line += signed_varint(bytes.substr(at + 1));
    if (form > kSameLine && form < kNoColumns) line += form - kSameLine;
    add_line(table, position, form == kNoLocation ? 0 : line);
    position += std::uint64_t{2} * ((first & 7U) + 1);
  }
  return table;
}

LineTable decode_lines(const RawCode& code) {
  const std::string_view bytes = code.parts[SKL_CODE_LINES];
  return code.version >= 311 ? decode_locations(bytes, code.first_line)
                             : decode_pairs(bytes, code.first_line, code.version == 310);
}

}  // namespace
}  // namespace skewless::runtimes::python

const skewless::runtimes::InterpreterKind skewless::runtimes::kPython{.name = "Python",
                                                                      .language = recording::Language::python,
                                                                      .command = "python",
                                                                      .exported_symbol = "_PyEval_EvalFrameDefault",
                                                                      .inspect = python::inspect,
                                                                      .decode_lines = python::decode_lines,
                                                                      .top_level_name = "",
                                                                      .object = python_reader__elf_bytes,
                                                                      .begin = python_begin,
                                                                      .step = python_step,
                                                                      .inspect_module = python::inspect_asyncio};
