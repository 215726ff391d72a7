// V8's reader, and all that the collector then reads from the heap, on memory that holds anything.
#include <algorithm>

#include "capture/runtimes/v8/frames.h"
#include "core/elf/bytes.h"
#include "core/process/address_space.h"
#include "core/scripts/script_code.h"
#include "fuzz/targets.h"

namespace skewless::fuzz::v8_heap {
namespace {

// The input is the target's memory, from this address on. It starts with the sampled pc, and then the stack.
constexpr Address kBase = 0x100000;

enum Type : std::uint8_t { kString = 8, kShared = 130, kScript, kScope, kBytecode, kCode, kInstructions, kOther };

// Like Node 24's, or like Node 18's where that takes other paths.
runtimes::v8::Build build_of(bool is_new) {
  runtimes::v8::Build build{.layout = {.outermost_types = 2,
                                       .first_non_string_type = 128,
                                       .shared_type = kShared,
                                       .script_type = kScript,
                                       .debug_info_type = kOther + 1,
                                       .scope_type = kScope,
                                       .bytecode_type = kBytecode,
                                       .code_type = kCode,
                                       .interpreter_data_type = kOther + 2,
                                       .map_type = 12,
                                       .function_shared = 32,
                                       .shared_data = 8,
                                       .shared_name = 24,
                                       .shared_script = 40,
                                       .shared_number = 60,
                                       .script_name = 16,
                                       .script_id = 64,
                                       .debug_info_script = 24,
                                       .scope_locals = 24,
                                       .scope_variables = 48,
                                       .scope_position = 32,
                                       .array_length = 8,
                                       .array_data = 16,
                                       .bytecode_positions = 24,
                                       .bytecode_data = 64,
                                       .code_data = 8,
                                       .string_length = 12,
                                       .string_data = 16,
                                       .string_first = 16,
                                       .string_second = 24,
                                       .string_external_data = 24},
                            .instructions_type = kInstructions,
                            .shared_wrapper_type = kOther + 3,
                            .instructions_data = 64,
                            .instructions_code = 8,
                            .code_positions = 16,
                            .code_flags = 52,
                            .code_size = 56,
                            .kind_mask = 15,
                            .baseline_kind = 10,
                            .script_source = 8,
                            .script_first_line = 24,
                            .literals_index = 3,
                            .shared_index = 7,
                            .inlinings_index = 8,
                            .positions_have_two_flags = is_new,
                            .reads_call_sites = is_new,
                            .bytecode_sizes = std::string(600, '\2')};
  if (!is_new) build.layout.scope_position = build.instructions_code = 0;
  return build;
}

// Gives how many frames have a line.
std::size_t walk(const runtimes::v8::Build& build, std::string_view memory) {
  static const auto reader = std::make_unique<runtimes::HostReader>();
  static const auto stack = std::make_unique<skl_script_stack>();
  const auto read = [&](Address address, std::size_t bytes) {
    expect(bytes <= kMiB, "a read is bounded");
    return std::string(elf::bytes_from(memory, address - kBase).substr(0, bytes));
  };
  IdMap<std::uint64_t, std::shared_ptr<const runtimes::ScriptCode>> codes;
  reader->layout = runtimes::to_script_layout(build.layout);
  reader->task = {.process = {.vm_code = {.also_undescribed = 1}}, .salt = 1};
  reader->native = {.pc = elf::load<Address>(memory, 0), .sp = kBase + 8, .fp = kBase + 64, .interrupted = 1};
  reader->read_through(read);
  reader->send = [&](std::string_view record) {
    codes[reader->key] = std::make_shared<runtimes::ScriptCode>(runtimes::parse_script_code(runtimes::kV8, record));
  };
  reader->walk(runtimes::kV8, *stack);
  expect(stack->count <= SKL_MAX_SCRIPT_FRAMES && stack->end <= SKL_SCRIPT_RING_FULL, "a walk ends with a reason");

  process::AddressSpace mappings;
  mappings.map({.start = kBase, .end = kBase + 2 * kMiB, .backing = std::make_shared<process::Backing>()});
  const auto resolver = runtimes::v8::make_resolver(build, 0, read);
  std::vector<runtimes::ScriptFrame> frames;
  for (const skl_script_frame& sent : std::span(stack->frames, stack->count)) {
    expect(sent.is_native != 0 || codes.contains(sent.code), "code is sent before its frame");
    const skl_script_end end =
        resolver->expand({mappings, 1}, sent, sent.is_native != 0 ? nullptr : codes[sent.code], frames);
    expect(end < SKL_SCRIPT_END_COUNT, "a failure has a reason");
  }
  return static_cast<std::size_t>(std::ranges::count_if(frames, [](const runtimes::ScriptFrame& frame) {
    if (frame.code) touch(frame.code->function.function + frame.code->function.file);
    return frame.line != 0;
  }));
}

std::size_t parse(std::string_view memory) { return walk(build_of(true), memory) + walk(build_of(false), memory); }

// One frame of a function, in code of this tier. Objects lie 256 bytes apart, each with its own map.
enum class Tier : std::uint8_t { baseline, maglev, turbofan };
std::string seed(Tier tier) {
  const bool is_baseline = tier == Tier::baseline;
  enum Object : std::uint64_t {
    kStack,
    kCallerStack,
    kFunctionAt,
    kSharedAt,
    kScopeAt,
    kScriptAt,
    kConsAt,
    kTextAt,
    kBytecodeAt,
    kPositionsAt,
    kCodeAt,
    kDataAt,
    kLiteralsAt,
    kInliningsAt,
    kTranslationsAt,
    kInstructionsAt,
    kObjects
  };
  const runtimes::v8::Build build = build_of(true);
  const v8_layout& layout = build.layout;
  std::string bytes(256 * (kObjects + 1), '\0');
  const auto at = [](std::uint64_t object) { return kBase + 256 * object + 1; };
  const auto integer = [](std::uint64_t value) { return value << 32; };
  const auto set = [&](std::uint64_t object, std::uint64_t offset, const std::string& value) {
    bytes.replace(256 * object + offset, value.size(), value);
  };
  const auto make = [&](Object object, std::uint16_t type, const std::string& fields) {
    set(object, 0, packed(at(object) + 240) + fields);
    set(object, 240U + layout.map_type, packed(type));
  };
  const Address pc = at(kInstructionsAt) - 1 + build.instructions_data + 8;
  set(kStack, 0, packed(pc, pc));
  set(kStack, 64 - V8_FRAME_FUNCTION, packed(at(kFunctionAt), at(kScopeAt), kBase + 320, pc));
  set(kCallerStack, 64 - V8_FRAME_MARK, packed(2UL));
  make(kFunctionAt, kOther, packed(0UL, 0UL, 0UL, at(kSharedAt)));
  make(kSharedAt, kShared, packed(at(kBytecodeAt), 0UL, at(kScopeAt), 0UL, at(kScriptAt)));
  make(kScopeAt, kScope, packed(7UL << 12, 0UL, 0UL, integer(1), 0UL, at(kTextAt)));
  make(kScriptAt, kScript, packed(at(kConsAt), at(kTextAt)));
  make(kConsAt, +kString | V8_CONS_STRING, packed(integer(8), at(kTextAt), at(kTextAt)));
  make(kTextAt, kString, packed(integer(4)) + "a\r\nb");
  make(kBytecodeAt, kBytecode, packed(integer(4), 0UL, at(kPositionsAt)));
  make(kPositionsAt, kOther, packed(integer(8)) + "\4\4\4\x88\x80\x80\x80\x10");
  make(kCodeAt, kCode, packed(at(is_baseline ? kBytecodeAt : kDataAt), at(kPositionsAt)));
  set(kCodeAt, build.code_flags, packed(build.baseline_kind + static_cast<unsigned>(tier), 40U));
  make(kDataAt, kOther,
       packed(integer(15), at(kTranslationsAt), 0UL, 0UL, at(kLiteralsAt), 0UL, 0UL, 0UL, at(kSharedAt),
              at(kInliningsAt), 0UL, 0UL, 0UL, 0UL, integer(14)));
  // Two frames, and then a translation that repeats them.
  make(kTranslationsAt, kOther, packed(integer(19)) + std::string("\16\0\4\4\1\2\0\0\0\1\2\0\0\0\16\16\4\4\57", 19));
  make(kLiteralsAt, kOther, packed(integer(1), at(kSharedAt) + 2));
  make(kInliningsAt, kOther, packed(integer(16), 2UL, 0UL));
  make(kInstructionsAt, kInstructions, packed(at(kCodeAt)));
  // One safepoint, just after the sampled address.
  set(kInstructionsAt, build.instructions_data + 40U, packed(0U, 1U, 0x91U, 0U, 0x200109U));
  return bytes;
}

std::vector<std::string> seeds() { return {seed(Tier::baseline), seed(Tier::maglev), seed(Tier::turbofan)}; }

}  // namespace
}  // namespace skewless::fuzz::v8_heap

const skewless::fuzz::Target skewless::fuzz::kV8Heap{"v8_heap", v8_heap::parse, v8_heap::seeds};
