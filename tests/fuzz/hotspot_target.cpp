// HotSpot's reader, and the collector's reading of libjvm's tables, on memory that holds anything.
#include <fmt/core.h>

#include <map>

#include "capture/runtimes/common/host_reader.h"
#include "capture/runtimes/common/kinds.h"
#include "capture/runtimes/hotspot/tables.h"
#include "core/elf/bytes.h"
#include "core/scripts/script_code.h"
#include "fuzz/targets.h"
// After host_reader.h, which supplies what it calls.
#include "runtimes/hotspot/layout.h"

namespace skewless::fuzz::hotspot {
namespace {

// The input is the target's memory, from this address on.
constexpr Address kBase = 0x100000;

runtimes::ReadMemory reader_of(std::string_view memory) {
  return [memory](Address address, std::size_t bytes) {
    expect(bytes <= 64 * kKiB, "a read is bounded");
    return std::string(elf::bytes_from(memory, address - kBase).substr(0, bytes));
  };
}

// The target says where everything is, so all of this may be anything too.
struct Start {
  skl_script_layout layout;
  skl_script_process process;
  skl_registers registers;
};

// Gives how many frames have a line.
std::size_t walk(const Start& start, bool interrupted, const runtimes::ReadMemory& read) {
  static const auto reader = std::make_unique<runtimes::HostReader>();
  static const auto stack = std::make_unique<skl_script_stack>();
  std::map<std::uint64_t, runtimes::ScriptCode> codes;
  std::size_t with_line = 0;
  const auto count = [&](const skl_script_frame& frame) {
    expect(codes.contains(frame.code), "code is sent before its frame");
    with_line += codes[frame.code].line_at(frame.position) != 0 ? 1U : 0U;
  };
  reader->layout = start.layout;
  reader->task = {.process = start.process, .salt = 1};
  reader->registers = start.registers;
  skl_first_frame(&start.registers, &reader->native);
  reader->is_sampled_frame = reader->native.interrupted = interrupted ? 1 : 0;
  reader->read_through(read);
  reader->was_sent = [&](std::uint64_t key) { return codes.contains(key); };
  reader->send = [&](std::string_view record) {
    runtimes::ScriptCode& code = codes[reader->key];
    const runtimes::RawCode raw = runtimes::raw_code_of(record);
    if (raw.version != SKL_CHAIN_VERSION) code = runtimes::parse_script_code(runtimes::kHotSpot, record);
    touch(code.function.function + code.function.file);
    const std::string_view chain = raw.version == SKL_CHAIN_VERSION ? raw.parts[SKL_CODE_LINES] : "";
    for (std::size_t at = 0; at < chain.size(); at += sizeof(skl_script_frame))
      count(elf::load<skl_script_frame>(chain, at));
  };
  reader->walk(runtimes::kHotSpot, *stack);
  expect(stack->count <= SKL_MAX_SCRIPT_FRAMES && stack->end < SKL_SCRIPT_END_COUNT, "a walk ends with a reason");
  for (const skl_script_frame& frame : std::span(stack->frames, stack->count)) count(frame);
  return with_line;
}

std::size_t parse_frames(std::string_view memory) {
  const auto start = elf::load<Start>(memory, 0);
  return walk(start, true, reader_of(memory)) + walk(start, false, reader_of(memory));
}

// Each object has 256 bytes, which is also a segment of the code cache.
enum Object : std::uint64_t {
  kStack = 3,
  kMethod,
  kConstMethod,
  kPool,
  kClass,
  kSymbol,
  kSignature,
  kMap,
  kNmethod,
  kStub,
  kAdapter,
  kInterpreter,
  kObjects
};
constexpr Address at(std::uint64_t object, std::uint64_t offset = 0) { return kBase + 256 * object + offset; }

// The stack has compiled code with an inlined method, called by the interpreter. It is sampled in `leaf`.
std::string frames_seed(Object leaf) {
  const hotspot_layout layout{.version = 17,
                              .segment_shift = 8,
                              .blob_name = 8,
                              .blob_size = 16,
                              .blob_header_size = 20,
                              .blob_frame_size = 24,
                              .blob_frame_complete = 28,
                              .nmethod_bytes = 72,
                              .nmethod_method = 32,
                              .nmethod_compile_id = 40,
                              .nmethod_original_pc = 44,
                              .code = {0, 48, 4},
                              .verified_entry = {0, 48, 4},
                              .deopt_handler = {0, 52, 4},
                              .deopt_handle_handler = {0, 52, 4},
                              .metadata = {0, 56, 4},
                              .scopes = {0, 60, 4},
                              .pcs = {0, 64, 4},
                              .pcs_end = {0, 68, 4},
                              .const_bytes = 24,
                              .const_size = 8,
                              .const_flags = 12,
                              .const_code_size = 14,
                              .const_name = 16,
                              .const_signature = 18,
                              .has_lines_flag = 1,
                              .pool_bytes = 16,
                              .pool_length = 8,
                              .pool_file = 12,
                              .symbol_length = 4,
                              .symbol_body = 6,
                              .frame_bytecode = 64,
                              .fpu_bytes = 512};
  const hotspot_process process{.segment_maps = {at(kMap)},
                                .collections = at(kMap),
                                .heaps = {0, UINT32_MAX, UINT32_MAX},
                                .interpreter = at(kInterpreter) - at(kNmethod),
                                .interpreter_bytes = 128,
                                .call_stub_return = at(kInterpreter, 128) - at(kNmethod)};
  Start start{runtimes::to_script_layout(layout),
              {.vm_code = {.start = at(kNmethod), .bytes = at(kObjects) - at(kNmethod)}},
              {.pc = at(leaf, 101)}};
  std::memcpy(start.process.addresses, &process, sizeof process);
  start.registers.by_dwarf_number[SKL_REGISTER_SP] = at(kStack, leaf == kNmethod ? 16 : 8);
  start.registers.by_dwarf_number[SKL_REGISTER_FP] = at(kStack, 96);
  static_assert(sizeof start <= at(kStack) - kBase);

  std::string bytes(at(kObjects + 1) - kBase, '\0');
  const auto set = [&](Address address, const std::string& value) {
    bytes.replace(address - kBase, value.size(), value);
  };
  const auto two = [](unsigned value) { return static_cast<std::uint16_t>(value); };
  set(kBase, packed(start));
  set(at(kStack, 8), packed(at(kNmethod, 101), at(kStack, 96), at(kInterpreter, 8), at(kConstMethod, 26)));
  set(at(kStack, 72), packed(at(kMethod), 0UL, at(kStack, 112), at(kStack, 192), at(kInterpreter, 128)));
  set(at(kMethod), packed(at(kConstMethod)));
  set(at(kConstMethod), packed(at(kPool), 6, two(1), two(8), two(1), two(2)));
  set(at(kConstMethod, 32), "\x01\xff\x04\xc8\x01");
  set(at(kPool), packed(at(kClass), 3, two(1), two(0), 0UL, at(kSymbol), at(kSignature)));
  set(at(kClass), packed(at(kSymbol)));
  set(at(kSymbol), packed(0, two(13)) + "a/b\xed\xa0\xb5\xed\xb4\x81+0x1");
  set(at(kSignature), packed(0, two(11)) + "(I[[La/b;)V");
  set(at(kNmethod, 16), packed(256, 72, 2, 12, at(kMethod), 1, 0, 80, 120, 128, 136, 160, 208));
  set(at(kNmethod, 80), "\x89\x84\x24\x01\xc0\xfe\xff\x55\x48\x83\xec\x10");
  set(at(kNmethod, 96), packed('\xe8', 256) + "\x48\x83\xc4\x10\x5d\x49\x3b\x67\x08\xc3");
  set(at(kNmethod, 128), packed(at(kMethod), '\0', '\0', '\1', '\2', '\1', '\1', '\4'));
  set(at(kNmethod, 160), packed(-1, 0, 0UL, 21, 4, 0UL, 30, 1, 0UL));
  set(at(kStub, 8), packed(at(kSymbol, 6), 256));
  set(at(kAdapter, 8), packed(at(kAdapter, 200), 256));
  set(at(kAdapter, 200), "I2C/C2I adapters");
  return bytes;
}

std::vector<std::string> frames_seeds() {
  return {frames_seed(kNmethod), frames_seed(kStub), frames_seed(kAdapter), frames_seed(kInterpreter)};
}

// The input starts with the values of these.
constexpr std::array<std::string_view, 15> kVariables{"Structs",
                                                      "StructEntryArrayStride",
                                                      "StructEntryTypeNameOffset",
                                                      "StructEntryFieldNameOffset",
                                                      "StructEntryIsStaticOffset",
                                                      "StructEntryOffsetOffset",
                                                      "StructEntryAddressOffset",
                                                      "Types",
                                                      "TypeEntryArrayStride",
                                                      "TypeEntryTypeNameOffset",
                                                      "TypeEntrySizeOffset",
                                                      "IntConstants",
                                                      "IntConstantEntryArrayStride",
                                                      "IntConstantEntryNameOffset",
                                                      "IntConstantEntryValueOffset"};

std::size_t parse_tables(std::string_view memory) {
  const auto variable = [](std::string_view name) {
    const auto* found = std::ranges::find(kVariables, name.substr(std::string_view("gHotSpotVM").size()));
    return kBase + 8 * static_cast<Address>(found - kVariables.begin());
  };
  const auto attachment = runtimes::hotspot::describe(variable, 0, reader_of(memory));
  if (attachment) touch(attachment->version);
  // On arm64 a JVM is recognized, and never read.
  return attachment && (attachment->layout || SKL_ARM64) ? 1 : 0;
}

// The least that passes for a JVM. Its variables all point to one object.
std::vector<std::string> tables_seeds() {
  constexpr Address kPointer = kBase + 128, kVersion = kPointer + 8, kObject = kPointer + 16;
  constexpr Address kEntries = kBase + 256, kNames = kBase + 3072;
  std::string entries, names;
  const auto name = [&](std::string_view text) {
    const Address address = kNames + names.size();
    names.append(text).push_back('\0');
    return address;
  };
  const auto add = [&](std::string_view type, std::initializer_list<const char*> fields, std::uint64_t value) {
    const Address type_name = name(type);
    for (const char* field : fields) entries += packed(type_name, name(fmt::format("_{}", field)), value);
  };
  add("AbstractInterpreter", {"code"}, kPointer);
  add("StubRoutines", {"call_stub_return_address"}, kPointer);
  add("Universe", {"collectedHeap"}, kPointer);
  add("CodeCache", {"heaps"}, kPointer);
  add("Abstract_VM_Version", {"vm_major_version"}, kVersion);
  add("StubQueue", {"stub_buffer", "queue_end", "buffer_limit"}, 0);
  add("CollectedHeap", {"total_collections"}, 0);
  add("GrowableArrayBase", {"len"}, 8);
  add("GrowableArray<int>", {"data"}, 0);
  add("CodeHeap", {"memory", "segmap", "log2_segment_size"}, 0);
  add("VirtualSpace", {"low", "low_boundary"}, 0);
  add("VirtualSpace", {"high_boundary"}, 16);
  add("CodeBlob",
      {"name", "size", "header_size", "frame_size", "frame_complete_offset", "code_offset", "mutable_data",
       "relocation_size"},
      8);
  add("nmethod",
      {"method", "compile_id", "orig_pc_offset", "immutable_data", "verified_entry_offset", "deopt_handler_offset",
       "deopt_mh_handler_offset", "scopes_data_offset", "scopes_pcs_offset"},
      8);
  add("Method", {"constMethod"}, 8);
  add("ConstMethod",
      {"constants", "constMethod_size", "flags", "code_size", "name_index", "signature_index", "has_linenumber_table"},
      8);
  add("ConstantPool", {"pool_holder", "length", "source_file_name_index"}, 8);
  add("Klass", {"name"}, 8);
  add("Symbol", {"length", "body"}, 6);
  add("PcDesc", {"pc_offset"}, 0);
  add("PcDesc", {"scope_decode_offset"}, 4);
  entries += packed(0UL);
  const Address types = kEntries + entries.size();
  for (const char* type : {"HeapBlock", "nmethod", "ConstMethod", "ConstantPool", "PcDesc"})
    entries += packed(name(type), 16UL);

  std::string bytes = packed(kEntries, 24UL, 0UL, 8UL, 0UL, 16UL, 16UL, types, 16UL, 0UL, 8UL, types, 16UL, 0UL, 8UL,
                             0UL, kObject, 25UL, kObject, 1UL, kNames);
  bytes.resize(kEntries - kBase);
  bytes.append(entries).resize(kNames - kBase);
  return {bytes + names};
}

}  // namespace
}  // namespace skewless::fuzz::hotspot

const skewless::fuzz::Target skewless::fuzz::kHotSpotFrames{"hotspot_frames", hotspot::parse_frames,
                                                            hotspot::frames_seeds};
const skewless::fuzz::Target skewless::fuzz::kHotSpotTables{"hotspot_tables", hotspot::parse_tables,
                                                            hotspot::tables_seeds};
