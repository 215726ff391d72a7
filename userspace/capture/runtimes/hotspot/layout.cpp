// From libjvm's tables to what its reader needs.
#include <algorithm>

#include "abi/registers.h"
#include "capture/runtimes/common/host_reader.h"
#include "capture/runtimes/hotspot/tables.h"
#include "core/elf/bytes.h"
// After host_reader.h, which supplies what it calls.
#include "runtimes/hotspot/layout.h"

namespace skewless::runtimes::hotspot {
namespace {

// No table has the slots of an interpreted frame, the shape of a prologue or the encoding of a scope. Those are known
// in these versions. In any other, the reader's checks decide for each frame: a position must lie in its method's
// bytecode, a chain of scopes must end in the method that was compiled, and a caller must be generated code.
constexpr bool is_tested(unsigned version) { return version == 8 || (version >= 11 && version <= 26); }

// Reads the JVM through its tables, and notes whether they lack anything.
class Jvm {
 public:
  Jvm(const Tables& tables, const ReadMemory& read) : tables_(tables), read_(read) {}

  bool has(std::string_view name) const { return tables_.contains(name); }
  bool is_understood() const { return is_understood_; }
  void require(bool condition) { is_understood_ = is_understood_ && condition; }

  // By whichever name this version has.
  std::uint64_t entry(std::string_view name, std::string_view other_name = "") {
    const auto found = tables_.find(has(name) ? name : other_name);
    require(found != tables_.end());
    return found != tables_.end() ? found->second : 0;
  }
  // The reader holds whole objects in a buffer.
  __u16 offset(std::string_view name, std::string_view other_name = "") {
    const std::uint64_t found = entry(name, other_name);
    require(found <= SKL_OBJECT_BYTES);
    return static_cast<__u16>(found);
  }
  std::string bytes(Address address, std::size_t size) const { return read_(address, size); }
  template <typename T = Address>
  T at(Address address) const {
    return elf::load<T>(read_(address, sizeof(T)), 0);
  }
  template <typename T = Address>
  T field(Address object, std::string_view name) {
    return at<T>(object + entry(name));
  }
  template <typename T = Address>
  T variable(std::string_view name) {
    return field<T>(0, name);
  }

 private:
  const Tables& tables_;
  const ReadMemory& read_;
  bool is_understood_ = true;
};

// The interpreter is made in a buffer that is then cut to fit, so that other code may take the rest.
bool has_started(Jvm jvm) {
  constexpr std::uint32_t kMostSpareBytes = 1024;
  const Address queue = jvm.variable("AbstractInterpreter::_code");
  if (queue == 0 || jvm.variable("StubRoutines::_call_stub_return_address") == 0) return false;
  const auto used = jvm.field<std::uint32_t>(queue, "StubQueue::_queue_end");
  return (used != 0 && jvm.field<std::uint32_t>(queue, "StubQueue::_buffer_limit") - used < kMostSpareBytes) ||
         jvm.variable<int>("Threads::_number_of_threads") > 1;
}

void find_parts(Jvm& jvm, hotspot_layout& layout) {
  const auto pointer = [&](std::string_view name) { return hotspot_part{jvm.offset(name), 0, 0, 0}; };
  const auto offset = [&](std::string_view name, __u16 from = 0, __u16 bytes = 4) {
    return hotspot_part{from, jvm.offset(name), bytes, 0};
  };
  if (jvm.has("CompiledMethod::_scopes_data_begin")) {
    layout.code = pointer("CodeBlob::_code_begin");
    layout.verified_entry = pointer("nmethod::_verified_entry_point");
    layout.deopt_handler = pointer("CompiledMethod::_deopt_handler_begin");
    layout.deopt_handle_handler = pointer("CompiledMethod::_deopt_mh_handler_begin");
    layout.metadata = offset("nmethod::_metadata_offset");
    layout.scopes = pointer("CompiledMethod::_scopes_data_begin");
    layout.pcs = offset("nmethod::_scopes_pcs_offset");
    layout.pcs_end = offset("nmethod::_dependencies_offset");
    return;
  }
  if (!jvm.has("nmethod::_immutable_data")) {  // Java 8
    layout.code = offset("CodeBlob::_code_offset");
    layout.verified_entry = pointer("nmethod::_verified_entry_point");
    layout.deopt_handler = offset("nmethod::_deoptimize_offset");
    layout.deopt_handle_handler = offset("nmethod::_deoptimize_mh_offset");
    layout.metadata = offset("nmethod::_metadata_offset");
    layout.scopes = offset("nmethod::_scopes_data_offset");
    layout.pcs = offset("nmethod::_scopes_pcs_offset");
    layout.pcs_end = offset("nmethod::_dependencies_offset");
    return;
  }
  // Since Java 23 the tables of an nmethod lie outside the code cache.
  const __u16 immutable = jvm.offset("nmethod::_immutable_data");
  layout.code = offset("CodeBlob::_code_offset");
  layout.verified_entry = offset("nmethod::_verified_entry_offset", 0, 2);
  layout.verified_entry.section = layout.code.offset;
  if (jvm.has("nmethod::_deopt_handler_entry_offset")) {  // since Java 26 there is only one
    layout.deopt_handler = layout.deopt_handle_handler = offset("nmethod::_deopt_handler_entry_offset");
  } else {
    layout.deopt_handler = offset("nmethod::_deopt_handler_offset");
    layout.deopt_handle_handler = offset("nmethod::_deopt_mh_handler_offset");
  }
  layout.scopes = layout.pcs_end = offset("nmethod::_scopes_data_offset", immutable);
  layout.pcs = offset("nmethod::_scopes_pcs_offset", immutable);
  if (jvm.has("CodeBlob::_mutable_data")) {
    layout.metadata = offset("CodeBlob::_relocation_size", jvm.offset("CodeBlob::_mutable_data"));
  } else {
    layout.metadata = offset("nmethod::_metadata_offset", 0, 2);
    layout.metadata.section = jvm.offset("CodeBlob::_data_offset");
  }
}

hotspot_layout layout_of(Jvm& jvm) {
  hotspot_layout layout{.block_bytes = jvm.offset("HeapBlock"),
                        .blob_name = jvm.offset("CodeBlob::_name"),
                        .blob_size = jvm.offset("CodeBlob::_size"),
                        .blob_header_size = jvm.offset("CodeBlob::_header_size"),
                        .blob_frame_size = jvm.offset("CodeBlob::_frame_size"),
                        .blob_frame_complete = jvm.offset("CodeBlob::_frame_complete_offset"),
                        .nmethod_bytes = jvm.offset("nmethod"),
                        .nmethod_method = jvm.offset("nmethod::_method", "CompiledMethod::_method"),
                        .nmethod_compile_id = jvm.offset("nmethod::_compile_id"),
                        .nmethod_original_pc = jvm.offset("nmethod::_orig_pc_offset"),
                        .method_const = jvm.offset("Method::_constMethod"),
                        .const_bytes = jvm.offset("ConstMethod"),
                        .const_pool = jvm.offset("ConstMethod::_constants"),
                        .const_size = jvm.offset("ConstMethod::_constMethod_size"),
                        .const_flags = jvm.offset("ConstMethod::_flags", "ConstMethod::_flags._flags"),
                        .const_code_size = jvm.offset("ConstMethod::_code_size"),
                        .const_name = jvm.offset("ConstMethod::_name_index"),
                        .const_signature = jvm.offset("ConstMethod::_signature_index"),
                        .has_lines_flag = jvm.offset("ConstMethod::_has_linenumber_table",
                                                     "ConstMethodFlags::_misc_has_linenumber_table"),
                        .pool_bytes = jvm.offset("ConstantPool"),
                        .pool_holder = jvm.offset("ConstantPool::_pool_holder"),
                        .pool_length = jvm.offset("ConstantPool::_length"),
                        .class_name = jvm.offset("Klass::_name"),
                        .symbol_length = jvm.offset("Symbol::_length"),
                        .symbol_body = jvm.offset("Symbol::_body")};
  if (jvm.has("ConstantPool::_source_file_name_index"))
    layout.pool_file = jvm.offset("ConstantPool::_source_file_name_index");
  else
    layout.class_file = jvm.offset("InstanceKlass::_source_file_name_index");
  find_parts(jvm, layout);
  jvm.require((layout.symbol_body == 6 || layout.symbol_body == 8) && jvm.entry("PcDesc") == HOTSPOT_PC_DESC_BYTES &&
              jvm.entry("PcDesc::_pc_offset") == 0 && jvm.entry("PcDesc::_scope_decode_offset") == 4);
  return layout;
}

// Java 8 has only one.
std::vector<Address> code_heaps(Jvm& jvm) {
  if (!jvm.has("CodeCache::_heaps")) return {jvm.variable("CodeCache::_heap")};
  const Address list = jvm.variable("CodeCache::_heaps");
  const auto count = jvm.at<std::uint32_t>(list + jvm.entry("GrowableArrayBase::_len", "GenericGrowableArray::_len"));
  jvm.require(count >= 1 && count <= HOTSPOT_HEAPS);
  std::vector<Address> heaps;
  for (std::size_t i = 0; i < std::min<std::size_t>(count, HOTSPOT_HEAPS); ++i)
    heaps.push_back(jvm.at(jvm.field(list, "GrowableArray<int>::_data") + i * sizeof(Address)));
  return heaps;
}

skl_vm_code code_cache(Jvm& jvm) {
  Address start = UINT64_MAX, end = 0;
  for (const Address heap : code_heaps(jvm)) {
    const Address memory = heap + jvm.entry("CodeHeap::_memory");
    start = std::min(start, jvm.field(memory, "VirtualSpace::_low_boundary"));
    end = std::max(end, jvm.field(memory, "VirtualSpace::_high_boundary"));
  }
  return {.start = start, .bytes = end - start};
}

hotspot_process process_of(Jvm& jvm, const skl_vm_code& code, hotspot_layout& layout) {
  const auto in_code = [&](Address address) {
    jvm.require(address - code.start < code.bytes);
    return static_cast<__u32>(address - code.start);
  };
  const Address queue = jvm.variable("AbstractInterpreter::_code");
  hotspot_process process{
      .collections = jvm.variable("Universe::_collectedHeap") + jvm.entry("CollectedHeap::_total_collections"),
      .interpreter = in_code(jvm.field(queue, "StubQueue::_stub_buffer")),
      .interpreter_bytes = jvm.field<__u32>(queue, "StubQueue::_queue_end"),
      .call_stub_return = in_code(jvm.variable("StubRoutines::_call_stub_return_address"))};

  std::array<std::pair<__u32, Address>, HOTSPOT_HEAPS> heaps;
  heaps.fill({UINT32_MAX, 0});
  for (std::size_t i = 0; const Address heap : code_heaps(jvm)) {
    heaps[i++] = {in_code(jvm.field(heap + jvm.entry("CodeHeap::_memory"), "VirtualSpace::_low")),
                  jvm.field(heap + jvm.entry("CodeHeap::_segmap"), "VirtualSpace::_low")};
    layout.segment_shift = jvm.field<__u16>(heap, "CodeHeap::_log2_segment_size");
  }
  std::ranges::sort(heaps);
  for (std::size_t i = 0; i < heaps.size(); ++i) std::tie(process.heaps[i], process.segment_maps[i]) = heaps[i];
  return process;
}

// Among the counters that jstat reads, where a value follows its name. There are none with -XX:-UsePerfData.
Address find_unloadings(Jvm jvm) {
  using namespace std::string_view_literals;
  constexpr std::size_t kMostBytes = 64 << 10;
  constexpr std::string_view kName = "java.cls.unloadedClasses\0"sv;
  const Address start = jvm.variable("PerfMemory::_start"), end = jvm.variable("PerfMemory::_top");
  const std::size_t at = jvm.bytes(start, std::min<std::size_t>(end - start, kMostBytes)).find(kName);
  return at == std::string::npos ? 0 : (start + at + kName.size() + 7) / 8 * 8;
}

}  // namespace

std::optional<Attachment> describe(const FindVariable& variable, std::uint64_t library_bytes, const ReadMemory& read) {
  if (variable("gHotSpotVMStructs") == 0) return Attachment{"without HotSpot's tables"};
  if (!has_started({read_tables(variable, read), read})) return std::nullopt;
  // They may have been read before they were complete.
  const Tables tables = read_tables(variable, read);
  Jvm jvm(tables, read);
  auto version = jvm.variable<unsigned>("Abstract_VM_Version::_vm_major_version");
  // Until Java 8, HotSpot had numbers of its own.
  if (jvm.has("CodeCache::_heap")) version = version == 25 ? 8 : 7;
  Attachment attachment{version > 7 ? std::to_string(version) : "7 or older"};

  const skl_vm_code code = code_cache(jvm);
  hotspot_layout layout = layout_of(jvm);
  const hotspot_process process = process_of(jvm, code, layout);
  jvm.require(SKL_ARM64 == 0 && version >= 8 && version <= UINT16_MAX && code.bytes < UINT32_MAX);
  if (!jvm.is_understood()) return attachment;

  if (!is_tested(version)) attachment.version += " (untested)";
  layout.counts_no_collections = jvm.variable("ShenandoahHeapRegion::RegionSizeBytes") != 0 ? 1 : 0;
  // Java 9 put the class's mirror into an interpreted frame, and made room for wider registers.
  layout.frame_bytecode = version == 8 ? 56 : 64;
  layout.fpu_bytes = version == 8 ? 512 : 2688;
  layout.version = static_cast<__u16>(version);
  layout.library_bytes = static_cast<__u32>(library_bytes);
  attachment.layout = to_script_layout(layout);
  attachment.vm_code = code;
  attachment.unloadings = find_unloadings(jvm);
  // A class that is on a stack can be unloaded only by a collection that begins later. Shenandoah counts none.
  if (attachment.unloadings == 0) {
    attachment.unloadings = process.collections;
    attachment.unloads_uncounted = layout.counts_no_collections != 0;
  }
  static_assert(sizeof process <= sizeof attachment.addresses && sizeof(hotspot_state) <= sizeof HostReader::cache);
  std::memcpy(attachment.addresses.data(), &process, sizeof process);
  return attachment;
}

}  // namespace skewless::runtimes::hotspot
