#include "capture/kernel/sampler.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <skewless/stats.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <future>

#include "abi/budget.h"
#include "abi/events.h"
#include "abi/process_lives.h"
#include "abi/registers.h"
#include "capture/kernel/kernel_types.h"
#include "capture/kernel/requirements.h"
#include "capture/kernel/script_readers.h"
#include "capture/kernel/uprobes.h"
#include "core/base/files.h"
#include "sampler.skel.h"

namespace skewless::kernel {
namespace {

// libbpf's messages and the verifier's log are for those who work on the programs.
bool wants_bpf_log() { return std::getenv("SKEWLESS_BPF_LOG") != nullptr; }

int print_if_wanted(libbpf_print_level, const char* format, va_list arguments) {
  return wants_bpf_log() ? std::vfprintf(stderr, format, arguments) : 0;
}

[[noreturn]] void fail_to_load(int cause) {
  if (cause == ENOMEM) fail("cannot load the BPF programs: there is no memory for their maps. Lower --buffer-size.");
  if (cause == EMFILE) fail("cannot load the BPF programs: {}. Raise the limit (ulimit -Hn).", reason(cause));
  if (cause == EPERM || cause == ENOSYS)
    throw BpfUnavailable("BPF is refused, as under kernel lockdown or a container's seccomp filter",
                         "Run 'skewless doctor' for the remedy.");
  throw BpfUnavailable(fmt::format("this kernel rejects the BPF programs: {}", reason(cause)),
                       "They are written for Linux 5.15 and later; please send us 'skewless doctor --report'.");
}

std::size_t bytes_of(const bpf_map* map) { return std::size_t{bpf_map__value_size(map)} * bpf_map__max_entries(map); }

// With what the kernel keeps beside the values of a hash map, roughly.
std::size_t footprint_of(const bpf_map* map) {
  constexpr std::size_t kHashElementOverhead = 72;
  return bytes_of(map) +
         (bpf_map__type(map) == BPF_MAP_TYPE_HASH ? kHashElementOverhead * bpf_map__max_entries(map) : 0);
}

Fd create_map(bpf_map_type type, const char* name, __u32 key_bytes, __u32 value_bytes, __u32 count, __u32 flags) {
  const bpf_map_create_opts options{.sz = sizeof options, .map_flags = flags};
  Fd map(bpf_map_create(type, name, key_bytes, value_bytes, count, &options));
  if (!map) fail_to_load(errno);
  return map;
}

void reuse(bpf_map* map, int made) {
  if (made < 0) fail_to_load(errno);
  check(bpf_map__reuse_fd(map, made), "share a BPF map");
}

MappedMemory map_array(const bpf_map* map) { return map_shared(bpf_map__fd(map), bytes_of(map)); }

bool run(const bpf_program* program) {
  bpf_test_run_opts options{.sz = sizeof options};
  return bpf_prog_test_run_opts(bpf_program__fd(program), &options) == 0 && options.retval == 0;
}

std::string_view sampler_object() {
  std::size_t size = 0;
  const void* bytes = sampler_bpf__elf_bytes(&size);
  return {static_cast<const char*>(bytes), size};
}

// Without a tracepoint, the program's section names it.
bpf_link* attach(const bpf_program* program, const char* tracepoint = nullptr) {
  bpf_link* link =
      tracepoint != nullptr ? bpf_program__attach_raw_tracepoint(program, tracepoint) : bpf_program__attach(program);
  if (link == nullptr) fail_to_load(errno);
  return link;
}

void load_only(sampler_bpf& bpf, const FeatureParts& parts) {
  const auto has = [](const auto& chosen, const auto* part) { return std::ranges::count(chosen, part) != 0; };
  for (bpf_program* program = nullptr; (program = bpf_object__next_program(bpf.obj, program)) != nullptr;) {
    constexpr __u32 kStatisticsOnly = 4;
    bpf_program__set_autoload(program, has(parts.walkers, program) || has(parts.others, program));
    prepare_for_uprobes(program);
    if (wants_bpf_log() && std::string_view(std::getenv("SKEWLESS_BPF_LOG")) == "stats")
      bpf_program__set_log_level(program, kStatisticsOnly);
  }
  for (bpf_map* map = nullptr; (map = bpf_object__next_map(bpf.obj, map)) != nullptr;)
    if (!bpf_map__is_internal(map)) bpf_map__set_autocreate(map, has(parts.maps, map));
  if (const int error = sampler_bpf__load(&bpf); error != 0) fail_to_load(-error);
}

}  // namespace

FeatureParts Sampler::choose_parts(const SamplerSettings& settings) {
  const auto& programs = bpf_->progs;
  const auto& maps = bpf_->maps;
  FeatureParts all{.maps = {maps.cpus, maps.targets, maps.target_cgroup, maps.processes, maps.mappings,
                            maps.table_pages, maps.rules, maps.ring, maps.script_processes, maps.script_exchange,
                            maps.perf_event_readers, maps.raw_tp_readers}};
  const auto add = [](auto& to, const auto& more) { to.insert(to.end(), more.begin(), more.end()); };
  if (settings.on_timer) all.walkers.push_back(programs.on_tick);
  if (settings.in_tick) add(all.walkers, std::array{programs.on_timer, programs.on_check});
  if (settings.in_tick) all.others.push_back(programs.on_exit_run_time);
  for (const ConfigureFeature& configure : settings.features) {
    const FeatureParts parts = configure(*bpf_, cpu_count_);
    add(all.walkers, parts.walkers);
    add(all.others, parts.others);
    add(all.maps, parts.maps);
    all.contexts = std::max(all.contexts, parts.contexts);
  }
  return all;
}

Sampler::Sampler(const SamplerSettings& settings) {
  SKEWLESS_STATS("load the BPF programs");
  libbpf_set_print(print_if_wanted);
  // The kernel may take as long to clear this map as libbpf takes to open the programs.
  constexpr __u32 kPageBytes = SKL_WORDS_PER_PAGE * sizeof(__u32);
  std::future<Fd> table_pages =
      std::async(std::launch::async, create_map, BPF_MAP_TYPE_ARRAY, "table_pages", sizeof(__u32), kPageBytes,
                 settings.table_bytes / kPageBytes, BPF_F_MMAPABLE);
  const Fd types = excerpt_of_kernel_types("sampler", sampler_object());
  const std::string types_path = path_of_fd(types.get());
  const Fd ring = create_map(BPF_MAP_TYPE_RINGBUF, "ring", 0, 0, static_cast<__u32>(settings.ring_bytes), 0);
  const Fd cgroups = create_map(BPF_MAP_TYPE_CGROUP_ARRAY, "target_cgroup", 4, 4, SKL_MAX_TARGET_CGROUPS, 0);
  const auto open = [&](Object& object) {
    const bpf_object_open_opts options{.sz = sizeof options, .btf_custom_path = types_path.c_str()};
    object = {sampler_bpf__open_opts(&options), sampler_bpf__destroy};
    if (!object) fail_to_load(errno);
    reuse(object->maps.ring, ring.get());
    reuse(object->maps.target_cgroup, cgroups.get());
    if (settings.pids != nullptr) reuse(object->maps.targets, settings.pids->share());
  };
  open(bpf_);
  const auto& maps = bpf_->maps;
  const skl_filter filter =
      settings.pids != nullptr ? SKL_FILTER_PIDS : (settings.cgroups.empty() ? SKL_FILTER_NONE : SKL_FILTER_CGROUP);
  bpf_->rodata->settings = {
      .period_ns = static_cast<__u64>(settings.period),
      .ring_bytes = settings.ring_bytes,
      .unsigned_bits = skl_strip_signature(~0ULL >> 9),  // bit 55 would make it an address of the kernel's
      .filter = filter,
      .unwind = settings.unwind,
      .nested_pids = settings.nested_pids,
      .per_task = settings.per_task,
      .script_frames = settings.unwind == SKL_UNWIND_TABLES && settings.optional_parts && can_call_script_readers(),
      .brake_ns = static_cast<__u32>(settings.brake_share * SKL_BRAKE_WINDOW_NS)};
  bpf_->rodata->follows_children = settings.pids != nullptr && settings.pids->follows_children();
  cpu_count_ = static_cast<std::size_t>(check(libbpf_num_possible_cpus(), "count the CPUs"));
  const FeatureParts parts = choose_parts(settings);
  walkers_ = parts.walkers;
  state_count_ = parts.contexts * cpu_count_;
  bpf_->rodata->possible_cpus = static_cast<__u32>(cpu_count_);
  bpf_->rodata->sends_command_lines = settings.command_lines;
  bpf_map__set_max_entries(maps.script_exchange, static_cast<__u32>(context_count()));
  bpf_map__set_max_entries(maps.cpus, static_cast<__u32>(state_count_));
  reuse(maps.table_pages, table_pages.get().get());

  std::future<void> beside = std::async(std::launch::async, [&, constants = *bpf_->rodata] {
    open(small_);
    *small_->rodata = constants;
    const auto& programs = small_->progs;
    load_only(*small_, {.others = {programs.identify, programs.name_kernel_address,
                                   settings.pids != nullptr ? programs.on_fork : nullptr,
                                   settings.optional_parts ? programs.on_exec_or_exit : nullptr},
                        .maps = {small_->maps.ring, small_->maps.targets, small_->maps.target_cgroup}});
    if (!run(programs.identify)) fail_to_load(errno);
    ring_.emplace(bpf_map__fd(small_->maps.ring), settings.ring_bytes);
    if (settings.while_verifying) settings.while_verifying();
  });
  load_only(*bpf_, parts);
  beside.get();
  bpf_->bss->own_pid_namespace = small_->bss->own_pid_namespace;
  bpf_->bss->own_pid_level = small_->bss->own_pid_level;
  bpf_->bss->own_exec_id = small_->bss->own_exec_id;
  if (!settings.cgroups.empty()) set_cgroups(settings.cgroups);
  if (settings.pids != nullptr) fork_link_ = {attach(small_->progs.on_fork), bpf_link__destroy};

  cpus_ = map_array(maps.cpus);
  for (std::size_t state = cpu_count_; state < state_count_; ++state)
    shared_counters(state).context = static_cast<__u32>(state / cpu_count_);
  table_words_ = map_array(maps.table_pages);
  mappings_ = map_array(maps.mappings);
  rules_ = map_array(maps.rules);
  memory_bytes_ = settings.ring_bytes;
  for (const bpf_map* map : parts.maps) memory_bytes_ += footprint_of(map);
}

Sampler::~Sampler() = default;

int Sampler::tick_program() const { return bpf_program__fd(bpf_->progs.on_tick); }

int Sampler::check_program() const { return bpf_program__fd(bpf_->progs.on_check); }

int Sampler::map_fd(const char* name) const {
  return check(bpf_object__find_map_fd_by_name(bpf_->obj, name), "find a BPF map");
}

bool Sampler::reads_script_frames() const { return bpf_->rodata->settings.script_frames != 0; }

bool Sampler::walks_in(std::string_view section) const {
  return std::ranges::any_of(walkers_, [&](const bpf_program* program) {
    return std::string_view(bpf_program__section_name(program)).starts_with(section);
  });
}

void Sampler::set_script_epoch(std::uint32_t epoch) {
  for (std::size_t cpu = 0; cpu < state_count_; ++cpu) store_release(shared_counters(cpu).script_epoch, epoch);
}

skl_counters& Sampler::shared_counters(std::size_t cpu) const {
  return *reinterpret_cast<skl_counters*>(cpus_.data() + cpu * (cpus_.size() / state_count_));
}

skl_counters Sampler::counters(std::size_t cpu) const {
  const skl_counters& shared = shared_counters(cpu);
  return {.taken = load_acquire(shared.taken),
          .lost = load_acquire(shared.lost),
          .loss_start = load_acquire(shared.loss_start),
          .loss_end = load_acquire(shared.loss_end),
          .waits_lost = load_acquire(shared.waits_lost),
          .after_switch = load_acquire(shared.after_switch),
          .program_ns = load_acquire(shared.program_ns)};
}

skl_counters Sampler::take_losses(std::size_t cpu) {
  const skl_counters noted = counters(cpu);
  store_release(shared_counters(cpu).lost_noted, static_cast<__u32>(noted.lost));
  return noted;
}

void Sampler::set_clock_periods(int cpu, const ClockPeriods& periods) {
  skl_counters& shared = shared_counters(static_cast<std::size_t>(cpu));
  store_release(shared.ns_per_tick, static_cast<__u32>(periods.tick));
  store_release(shared.ns_per_sample, static_cast<__u32>(periods.sample));
  store_release(shared.rides_tick, static_cast<__u32>(periods.rides_tick));
  store_release(shared.is_split, static_cast<__u32>(periods.is_split));
}

void Sampler::ride_tick(bool ride) {
  tick_links_.clear();
  if (!ride) return;
  for (const bpf_program* program : {bpf_->progs.on_exit_run_time, bpf_->progs.on_timer})
    tick_links_.emplace_back(attach(program), bpf_link__destroy);
}

bool Sampler::set_process(Pid pid, const skl_process& process) {
  const bool stored = bpf_map_update_elem(bpf_map__fd(bpf_->maps.processes), &pid, &process, BPF_ANY) == 0;
  count_process_edit();
  return stored;
}

void Sampler::remove_process(Pid pid) {
  bpf_map_delete_elem(bpf_map__fd(bpf_->maps.processes), &pid);
  count_process_edit();
}

void Sampler::count_process_edit() {
  ++process_edits_;
  for (std::size_t cpu = 0; cpu < state_count_; ++cpu)
    store_release(shared_counters(cpu).process_edits, process_edits_);
}

void Sampler::set_cgroups(const std::vector<int>& cgroups) {
  const int map = bpf_map__fd(bpf_->maps.target_cgroup);
  __u32 slot = 0;
  for (const int cgroup : cgroups) {
    // One that has just been removed is left out.
    if (bpf_map_update_elem(map, &slot, &cgroup, 0) == 0)
      ++slot;
    else if (errno != ENOENT)
      fail("cannot select the cgroup: {}. Give a directory of the cgroup v2 hierarchy.", reason(errno));
  }
  while (bpf_map_delete_elem(map, &slot) == 0) ++slot;
}

void Sampler::follow_processes(bool follow) {
  process_links_.clear();
  if (!follow || !bpf_program__autoload(small_->progs.on_exec_or_exit)) return;
  for (const char* tracepoint : {"sched_process_exec", "sched_process_exit"})
    process_links_.emplace_back(attach(small_->progs.on_exec_or_exit, tracepoint), bpf_link__destroy);
}

std::uint64_t Sampler::process_events_lost() const { return load_acquire(small_->bss->process_events_lost); }

std::string Sampler::name_kernel_address(Address address) {
  small_->bss->address_to_name = address;
  if (!run(small_->progs.name_kernel_address)) return {};
  const std::string name(small_->bss->kernel_name, strnlen(small_->bss->kernel_name, sizeof small_->bss->kernel_name));
  return name.starts_with("0x") ? std::string() : name;
}

}  // namespace skewless::kernel
