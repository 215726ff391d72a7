#include "capture/kernel/script_readers.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fmt/core.h>
#include <skewless/stats.h>

#include <algorithm>
#include <cstdlib>

#include "abi/reader_settings.h"
#include "capture/kernel/uprobes.h"
#include "core/base/files.h"
#include "core/base/system.h"

namespace skewless::kernel {
namespace {

bool checks_walks() { return std::getenv("SKEWLESS_CHECK_WALKS") != nullptr; }

}  // namespace

bool can_call_script_readers() {
  const utsname system = this_machine();
  if (SKL_ARM64 && std::strtol(system.release, nullptr, 10) < 6) return false;
  return read_file("/proc/sys/net/core/bpf_jit_enable") != "0\n";
}

ScriptReaders::~ScriptReaders() {
  for (const Reader& reader : readers_) {
    if (!reader.object || !checks_walks()) continue;
    const __u32 first = 0;
    skl_check_counts counts{};
    bpf_map_lookup_elem(bpf_object__find_map_fd_by_name(reader.object.get(), ".bss"), &first, &counts);
    fmt::print(stderr, "skewless: checked {} script frames: {} differ, with {} reads to the plain walk's {}\n",
               counts.frames, counts.differences, counts.reads[0], counts.reads[1]);
  }
}

bool ScriptReaders::load(std::uint32_t number, std::string_view bytes) {
  Reader& reader = readers_.at(number);
  if (std::exchange(reader.tried, true) || !sampler_.reads_script_frames()) return reader.object != nullptr;
  SKEWLESS_STATS("load a script reader");
  decltype(reader.object) object(bpf_object__open_mem(bytes.data(), bytes.size(), nullptr), bpf_object__close);
  if (!object) return false;
  const auto map = [&](const char* name) { return bpf_object__find_map_by_name(object.get(), name); };
  bpf_map__set_max_entries(map("readers"), static_cast<__u32>(sampler_.state_count()));
  const skl_reader_settings settings{static_cast<__u32>(sampler_.context_count()), checks_walks()};
  if (bpf_map__set_initial_value(map(".rodata"), &settings, sizeof settings) != 0) return false;
  bpf_map__set_max_entries(map("plain_walks"), static_cast<__u32>(sampler_.state_count()));
  bpf_map__set_autocreate(map("plain_walks"), checks_walks());
  for (const char* name : {"ring", "script_exchange"})
    if (bpf_map__reuse_fd(map(name), sampler_.map_fd(name)) != 0) return false;

  std::vector<std::pair<bpf_program*, int>> programs_and_maps;
  for (bpf_program* program = nullptr; (program = bpf_object__next_program(object.get(), program)) != nullptr;) {
    const std::string type = bpf_program__section_name(program);
    const bool called = sampler_.walks_in(type);
    bpf_program__set_autoload(program, called);
    prepare_for_uprobes(program);
    if (called) programs_and_maps.emplace_back(program, sampler_.map_fd((type + "_readers").c_str()));
  }
  if (bpf_object__load(object.get()) != 0) return false;
  for (const auto& [program, readers] : programs_and_maps) {
    const int fd = bpf_program__fd(program);
    if (bpf_map_update_elem(readers, &number, &fd, BPF_ANY) != 0) return false;
  }
  reader.object = std::move(object);
  if (epoch_ == 0) forget_sent_code();
  return true;
}

bool ScriptReaders::add_process(Pid pid, skl_script_process process, const skl_script_layout& layout) {
  Reader& reader = readers_.at(process.reader);
  const auto known = std::ranges::find_if(
      reader.layouts, [&](const skl_script_layout& other) { return std::ranges::equal(other.words, layout.words); });
  process.layout = static_cast<__u32>(known - reader.layouts.begin());
  if (known == reader.layouts.end()) {
    const int layouts = bpf_object__find_map_fd_by_name(reader.object.get(), "layouts");
    if (bpf_map_update_elem(layouts, &process.layout, &layout, BPF_ANY) != 0) return false;
    reader.layouts.push_back(layout);
  }
  return set_process(pid, process);
}

bool ScriptReaders::defer_process(Pid pid) {
  if (!sampler_.reads_script_frames()) return false;
  if (epoch_ == 0) forget_sent_code();
  const skl_script_process process{.reader = SKL_NO_READER, .vm_code = {.also_undescribed = 1}};
  return set_process(pid, process);
}

bool ScriptReaders::set_process(Pid pid, const skl_script_process& process) {
  const bool is_set = bpf_map_update_elem(sampler_.map_fd("script_processes"), &pid, &process, BPF_ANY) == 0;
  sampler_.count_process_edit();
  return is_set;
}

void ScriptReaders::remove_process(Pid pid) {
  bpf_map_delete_elem(sampler_.map_fd("script_processes"), &pid);
  sampler_.count_process_edit();
}

void ScriptReaders::forget_sent_code() { sampler_.set_script_epoch(++epoch_); }

}  // namespace skewless::kernel
