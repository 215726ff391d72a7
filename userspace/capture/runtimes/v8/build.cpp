#include "capture/runtimes/v8/build.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "core/elf/bytes.h"
#include "core/elf/find_symbol.h"

namespace skewless::runtimes::v8 {
namespace {

using Version = std::pair<unsigned, unsigned>;

// What the post-mortem constants of a version leave out.
struct Release {
  Version version;
  unsigned node;
  std::uint8_t bytecode_positions, code_data;
  bool positions_have_two_flags;
  bool reads_call_sites = false;
};
constexpr Release kReleases[]{{{10, 2}, 18, 32, 16, false}, {{11, 3}, 20, 32, 16, false},
                              {{12, 4}, 22, 24, 8, false},  {{13, 6}, 24, 24, 8, false, true},
                              {{14, 1}, 25, 24, 8, true},   {{14, 6}, 26, 24, 8, true}};

// The last that is not newer.
const Release* release_of(Version version) {
  const auto* next = std::ranges::upper_bound(kReleases, version, {}, &Release::version);
  return next != std::begin(kReleases) ? next - 1 : nullptr;
}

std::optional<std::uint32_t> exported_number(const elf::ElfFile& file, std::string_view name) {
  const std::optional<GElf_Sym> symbol = elf::find_exported(file, name);
  if (!symbol) return std::nullopt;
  return elf::load<std::uint32_t>(elf::bytes_at(file, symbol->st_value, 4), 0);
}

Version version_of(const elf::ElfFile& file) {
  return {exported_number(file, "_ZN2v88internal7Version6major_E").value_or(0),
          exported_number(file, "_ZN2v88internal7Version6minor_E").value_or(0)};
}

// The v8dbg_ variables.
class Constants {
 public:
  explicit Constants(const elf::ElfFile& file) : file_(file) {}

  // From the first of these that the file has.
  template <typename T>
  void get(T& field, std::initializer_list<std::string_view> names, std::optional<T> otherwise = std::nullopt) {
    std::optional<std::uint32_t> value;
    for (const auto* name = names.begin(); name != names.end() && !value; ++name)
      value = exported_number(file_, "v8dbg_" + std::string(*name));
    if (!value) value = otherwise;
    field = static_cast<T>(value.value_or(0));
    are_sound_ = are_sound_ && value == field;
  }
  void expect(std::string_view name, int wanted) {
    std::uint32_t value = 0;
    get(value, {name});
    are_sound_ = are_sound_ && value == static_cast<std::uint32_t>(wanted);
  }
  bool are_sound() const { return are_sound_; }

 private:
  const elf::ElfFile& file_;
  bool are_sound_ = true;
};

// Node 24 and later export few of V8's internals. A search of .symtab takes milliseconds, and a build tool starts Node
// hundreds of times, so the place where a name was found last is tried first.
std::optional<GElf_Sym> find_internal(const elf::ElfFile& file, const std::string& name) {
  if (const auto exported = elf::find_exported(file, name)) return exported;
  const auto symbols = file.section(".symtab"), strings = file.section(".strtab");
  if (!symbols || !strings) return std::nullopt;
  const std::string_view terminated(name.c_str(), name.size() + 1);
  static std::map<std::string, std::uint64_t> last_places;
  std::uint64_t& place = last_places[name];
  const auto last = elf::load<GElf_Sym>(file.bytes(symbols->header.sh_offset + place, sizeof(GElf_Sym)), 0);
  if (file.bytes(strings->header.sh_offset + last.st_name, terminated.size()) == terminated) return last;

  constexpr std::uint64_t kLargestTable = 64 * kMiB;
  if (std::max(symbols->header.sh_size, strings->header.sh_size) > kLargestTable) return std::nullopt;
  const std::string_view table = file.contents(*symbols), names = file.contents(*strings);
  for (std::uint64_t at = 0; at < table.size(); at += sizeof(GElf_Sym)) {
    const auto symbol = elf::load<GElf_Sym>(table, at);
    if (!elf::bytes_from(names, symbol.st_name).starts_with(terminated)) continue;
    place = at;
    return symbol;
  }
  return std::nullopt;
}

// This function is `mov rax, [rip + distance]` and a return.
ElfAddress find_builtins_pointer(const elf::ElfFile& file) {
  constexpr std::string_view kLoad = "\x48\x8b\x05";
  const auto function = find_internal(file, "_ZN2v88internal7Isolate23CurrentEmbeddedBlobCodeEv");
  const std::string_view code = function ? elf::bytes_at(file, function->st_value, 16) : "";
  const std::size_t load = code.find(kLoad);
  if (!function || load == std::string_view::npos) return 0;
  return function->st_value + load + 7 + static_cast<ElfAddress>(elf::load<std::int32_t>(code, load + kLoad.size()));
}

void read_types(Constants& constants, Build& build) {
  v8_layout& layout = build.layout;
  constants.get(layout.first_non_string_type, {"FirstNonstringType"});
  constants.get(layout.shared_type, {"type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE"});
  constants.get(layout.script_type, {"type_Script__SCRIPT_TYPE"});
  constants.get(layout.debug_info_type, {"type_DebugInfo__DEBUG_INFO_TYPE"});
  constants.get(layout.scope_type, {"type_ScopeInfo__SCOPE_INFO_TYPE"});
  constants.get(layout.bytecode_type, {"type_BytecodeArray__BYTECODE_ARRAY_TYPE"});
  constants.get(layout.code_type, {"type_Code__CODE_TYPE"});
  constants.get(layout.interpreter_data_type, {"type_InterpreterData__INTERPRETER_DATA_TYPE"});
  constants.get(build.instructions_type, {"type_InstructionStream__INSTRUCTION_STREAM_TYPE", "type_Code__CODE_TYPE"});
  constants.get(build.shared_wrapper_type, {"type_SharedFunctionInfoWrapper__SHARED_FUNCTION_INFO_WRAPPER_TYPE"},
                {UINT16_MAX});
  constants.get(build.kind_mask, {"CodeKindFieldMask"});
  constants.get(build.baseline_kind, {"CodeKindBaseline"});
  for (const char* name : {"frametype_EntryFrame", "frametype_ConstructEntryFrame", "frametype_CWasmEntryFrame",
                           "frametype_IrregexpFrame"}) {
    std::uint8_t type = 0;
    constants.get(type, {name}, {0});
    layout.outermost_types |= std::uint64_t{1} << type % 64;
  }
}

void read_functions(Constants& constants, Build& build) {
  v8_layout& layout = build.layout;
  constants.get(layout.map_type, {"class_Map__instance_type__uint16_t"});
  constants.get(layout.function_shared, {"class_JSFunction__shared__SharedFunctionInfo"});
  constants.get(layout.shared_data, {"class_SharedFunctionInfo__function_data__Object"}, {8});
  constants.get(layout.shared_name, {"class_SharedFunctionInfo__name_or_scope_info__Object",
                                     "class_SharedFunctionInfo__name_or_scope_info__Tagged_Object_",
                                     "class_SharedFunctionInfo__name_or_scope_info__Tagged_NameOrScopeInfoT_"});
  constants.get(layout.shared_script, {"class_SharedFunctionInfo__script_or_debug_info__HeapObject",
                                       "class_SharedFunctionInfo__script__Tagged_HeapObject_"});
  constants.get(layout.shared_number, {"class_SharedFunctionInfo__flags__int"});
  layout.shared_number += 4;
  layout.debug_info_script = 24;

  constants.get(build.script_source, {"class_Script__source__Object"});
  constants.get(layout.script_name, {"class_Script__name__Object"});
  constants.get(layout.script_id, {"class_Script__line_ends__Object"});
  build.script_first_line = layout.script_name + 8;
  layout.script_id += 8;

  // These two count words after the map.
  constants.get(layout.scope_locals, {"scopeinfo_idx_ncontextlocals"});
  constants.get(layout.scope_variables, {"scopeinfo_idx_first_vars"});
  for (__u8* field : {&layout.scope_locals, &layout.scope_variables}) *field = static_cast<__u8>(8 * *field + 8);
  layout.scope_position = layout.scope_variables > layout.scope_locals + 8 ? layout.scope_locals + 8 : 0;

  constants.get(layout.array_length, {"class_FixedArrayBase__length__SMI"});
  constants.get(layout.array_data, {"class_FixedArray__data__uintptr_t"});
  constants.get(layout.string_length, {"class_String__length__int32_t"});
  constants.get(layout.string_data, {"class_SeqOneByteString__chars__char"});
  constants.get(layout.string_first, {"class_ConsString__first__String"});
  constants.get(layout.string_second, {"class_ConsString__second__String"});
  constants.get(layout.string_external_data, {"class_ExternalString__resource__Object"});
  layout.string_external_data += 8;
}

// Node 20 lacks some of these, and Node 18 others.
void read_code(Constants& constants, const Release& release, Build& build) {
  v8_layout& layout = build.layout;
  constants.get(layout.bytecode_data, {"class_BytecodeArray__data__uintptr_t"});
  layout.bytecode_positions = release.bytecode_positions;
  layout.code_data = release.code_data;
  build.code_positions = release.code_data + 8;
  build.positions_have_two_flags = release.positions_have_two_flags;
  build.reads_call_sites = release.reads_call_sites && !build.is_untested;
  constants.get(build.instructions_data,
                {"class_InstructionStream__instruction_start__uintptr_t", "class_Code__instruction_start__uintptr_t"});
  build.instructions_code = build.instructions_type == layout.code_type ? 0 : 8;
  constants.get(build.code_flags, {"class_Code__flags__uint32_t"}, {48});
  constants.get(build.code_size, {"class_Code__instruction_size__int"}, {56});
  constants.get(build.literals_index, {"DeoptimizationDataLiteralArrayIndex"}, {2});
  constants.get(build.shared_index,
                {"DeoptimizationDataSharedFunctionInfoIndex", "DeoptimizationDataWrappedSharedFunctionInfoIndex"}, {6});
  constants.get(build.inlinings_index, {"DeoptimizationDataInliningPositionsIndex"}, {7});
}

// What the reader takes for granted. Pointer compression changes the first two.
void check_assumptions(Constants& constants) {
  constexpr std::pair<std::string_view, int> kAssumed[]{{"TaggedSize", 8},
                                                        {"SmiShiftSize", 31},
                                                        {"HeapObjectTag", 1},
                                                        {"CodeKindFieldShift", 0},
                                                        {"off_fp_context_or_frame_type", -V8_FRAME_MARK},
                                                        {"off_fp_function", -V8_FRAME_FUNCTION},
                                                        {"off_fp_bytecode_array", -V8_FRAME_BYTECODE},
                                                        {"off_fp_bytecode_offset", -V8_FRAME_OFFSET},
                                                        {"InterpreterBytecodeArrayRegister", V8_BYTECODE_REGISTER},
                                                        {"InterpreterBytecodeOffsetRegister", V8_OFFSET_REGISTER},
                                                        {"StringRepresentationMask", V8_STRING_SHAPE},
                                                        {"OneByteStringTag", V8_ONE_BYTE_STRING},
                                                        {"ConsStringTag", V8_CONS_STRING},
                                                        {"ExternalStringTag", V8_EXTERNAL_STRING},
                                                        {"SlicedStringTag", V8_SLICED_STRING},
                                                        {"ThinStringTag", V8_THIN_STRING}};
  for (const auto& [name, value] : kAssumed) constants.expect(name, value);
}

}  // namespace

std::string version_name(const elf::ElfFile& file) {
  const Version version = version_of(file);
  const Release* release = release_of(version);
  if (release != nullptr && release->version == version) return std::to_string(release->node);
  return fmt::format("with V8 {}.{}", version.first, version.second);
}

std::optional<Build> read_build(const elf::ElfFile& file) {
  const Release* release = release_of(version_of(file));
  if (release == nullptr || file.header().e_machine != EM_X86_64) return std::nullopt;
  Build build{.is_untested = release->version != version_of(file)};
  Constants constants(file);
  check_assumptions(constants);
  read_types(constants, build);
  read_functions(constants, build);
  read_code(constants, *release, build);
  if (!constants.are_sound()) return std::nullopt;

  if (const auto sizes = find_internal(file, "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE"))
    build.bytecode_sizes = elf::bytes_at(file, sizes->st_value, std::min<std::uint64_t>(sizes->st_size, 3 * 256UL));
  build.builtins_pointer = find_builtins_pointer(file);
  return build;
}

}  // namespace skewless::runtimes::v8
