#include "capture/features/events/event_programs.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/ioctl.h>

#include <set>

#include "abi/budget.h"
#include "abi/ring.h"
#include "capture/kernel/perf_event.h"
#include "capture/kernel/perf_rights.h"
#include "capture/kernel/requirements.h"
#include "capture/kernel/shared_memory.h"
#include "capture/kernel/uprobes.h"
#include "core/base/clock.h"
#include "sampler.skel.h"

namespace skewless::capture {
namespace {

// What a counter's interrupt is taken to cost. A virtual machine's take about this long, and a real one's less.
constexpr Nanos kCounterInterrupt = 10 * kMicrosecond;
// About what a probe costs where the kernel has to step over the instruction.
constexpr Nanos kProbeTrap = kMicrosecond;

bpf_program* program_for(const sampler_bpf& bpf, EventSpec::Kind kind) {
  switch (kind) {
    case EventSpec::Kind::software:
    case EventSpec::Kind::counter: return bpf.progs.on_counter;
    case EventSpec::Kind::tracepoint: return bpf.progs.on_tracepoint;
    case EventSpec::Kind::syscalls: return bpf.progs.on_syscall;
    case EventSpec::Kind::calls: return bpf.progs.on_call;
    case EventSpec::Kind::heap: return bpf.progs.on_allocation;
  }
  return nullptr;
}

[[noreturn]] void fail_to_sample(const EventSpec& event) {
  const int cause = errno;
  // The kernel's own ENOTSUPP, which no header has.
  constexpr int kNotSupported = 524;
  const bool is_probe = event.kind == EventSpec::Kind::calls || event.kind == EventSpec::Kind::heap;
  if (is_probe && (cause == kNotSupported || cause == EOPNOTSUPP))
    fail("cannot sample {}: the kernel cannot probe the instruction that it begins with. Name a caller.", event.name);
  if (is_probe && cause == EACCES) fail("cannot sample {}: a probe needs CAP_SYS_ADMIN. Run with sudo.", event.name);
  if (event.kind == EventSpec::Kind::tracepoint && (cause == EPERM || cause == EINVAL))
    fail("cannot sample {}: the kernel lets no BPF program sample that one. Choose another.", event.name);
  if (cause == EMFILE) kernel::fail_to_open(event.name);
  fail_to("sample " + event.name, cause, "Run 'skewless doctor' for the cause.");
}

struct CounterReading {
  std::uint64_t count = 0;
  std::uint64_t enabled_ns = 0;
  std::uint64_t running_ns = 0;
};

}  // namespace

kernel::FeatureParts EventPrograms::configure(sampler_bpf& bpf, const EventSettings& settings, std::size_t cpu_count) {
  kernel::FeatureParts parts{.maps = {bpf.maps.cpu_events, bpf.maps.tracepoint_readers, bpf.maps.kprobe_readers},
                             .contexts = SKL_FIRST_EVENT_CONTEXT + SKL_EVENT_STATES};
  skl_event_settings& fixed = bpf.rodata->event_settings;
  fixed.price = static_cast<__u64>(16 / settings.share);
  fixed.heap_interval = settings.heap_interval;
  fixed.managed_interval = settings.managed_interval;
  fixed.page_bytes = static_cast<__u32>(getpagesize());
  fixed.has_uprobe_sessions = kernel::has_uprobe_sessions();
  for (std::size_t index = 0; index < settings.events.size(); ++index) {
    const EventSpec& event = settings.events[index];
    parts.walkers.push_back(program_for(bpf, event.kind));
    if (event.kind == EventSpec::Kind::heap) {
      parts.others.push_back(bpf.progs.on_release);
      parts.maps.insert(parts.maps.end(), {bpf.maps.followed_blocks, bpf.maps.heap_threads, bpf.maps.probe_costs});
    }
    fixed.occurrences_per_period[index] = event.period;
    if (event.kind == EventSpec::Kind::syscalls) fixed.syscalls = static_cast<__u32>(index + 1);
  }
  for (bpf_map* map : {bpf.maps.cpu_events, bpf.maps.probe_costs})
    bpf_map__set_max_entries(map, static_cast<__u32>(cpu_count));
  return parts;
}

EventPrograms::EventPrograms(const BpfParts& parts, EventSettings settings)
    : parts_(parts), settings_(std::move(settings)) {
  const bpf_map* map = bpf_.maps.cpu_events;
  memory_ = kernel::map_shared(bpf_map__fd(map), sizeof(skl_cpu_events) * bpf_map__max_entries(map));
}

void EventPrograms::link(Fd event, int program, std::size_t index, int cpu) {
  bpf_link_create_opts options{.sz = sizeof options};
  options.perf_event.bpf_cookie = index + 1;
  Fd link(event ? bpf_link_create(program, event.get(), BPF_PERF_EVENT, &options) : -1);
  if (!link) fail_to_sample(settings_.events[index]);
  attachments_.push_back({std::move(event), std::move(link), cpu});
}

void EventPrograms::attach_counter(std::size_t index, int cpu, int buffer) {
  const EventSpec& event = settings_.events[index];
  const bool is_counter = event.kind == EventSpec::Kind::counter;
  perf_event_attr attributes = kernel::sampled_event(event.type, event.config, is_counter ? event.period : 1);
  attributes.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
  Fd opened = kernel::open_event(attributes, -1, cpu);
  if (!opened && errno == ENODEV) return;  // the CPU has gone offline
  const int fd = opened.get();
  link(std::move(opened), bpf_program__fd(bpf_.progs.on_counter), index, cpu);
  if (is_counter) {
    check(ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, buffer), "watch a counter for throttling");
    counters_.push_back({.index = index, .cpu = cpu, .fd = fd, .period = event.period});
  }
  kernel::set_enabled(fd, true);
}

void EventPrograms::attach_probes(std::size_t index, const ProbeSites& sites, int program) {
  if (sites.offsets.empty()) return;
  std::vector<kernel::Uprobe> probes;
  probes.reserve(sites.offsets.size());
  for (const FileOffset offset : sites.offsets) probes.push_back({offset, index + 1});
  std::vector<Fd> links = kernel::attach_uprobes(program, sites.file->get(), probes, 0);
  if (links.empty()) fail_to_sample(settings_.events[index]);
  for (Fd& each : links) attachments_.push_back({.link = std::move(each)});
}

// The program of a tracepoint runs on every CPU, whichever its event is for, and while that is disabled.
void EventPrograms::start(Nanos) {
  const int any_cpu = kernel::online_cpus().front();
  for (std::size_t index = 0; index < settings_.events.size(); ++index) {
    const EventSpec& event = settings_.events[index];
    const int program = bpf_program__fd(program_for(bpf_, event.kind));
    switch (event.kind) {
      case EventSpec::Kind::software:
      case EventSpec::Kind::counter: break;
      case EventSpec::Kind::tracepoint:
        link(kernel::open_event(kernel::sampled_event(event.type, event.config, 1), -1, any_cpu), program, index);
        break;
      case EventSpec::Kind::syscalls:
        attachments_.push_back({.link = Fd(bpf_raw_tracepoint_open("sys_enter", program))});
        if (!attachments_.back().link) fail_to_sample(event);
        break;
      case EventSpec::Kind::heap:
        attach_probes(index, event.releases, bpf_program__fd(bpf_.progs.on_release));
        [[fallthrough]];
      case EventSpec::Kind::calls: attach_probes(index, event.sites, program); break;
    }
  }
  last_adjusted_ = now();
  for (const auto& [cpu, buffer] : parts_.tasks.fds()) start_cpu(cpu, buffer);
  running_since_ = now();
}

void EventPrograms::start_cpu(int cpu, int buffer) {
  if (!parts_.settings.samples_on(cpu)) return;
  std::erase_if(counters_, [&](const Counter& counter) { return counter.cpu == cpu; });
  std::erase_if(attachments_, [&](const Attachment& attachment) { return attachment.cpu == cpu; });
  for (std::size_t index = 0; index < settings_.events.size(); ++index)
    if (program_for(bpf_, settings_.events[index].kind) == bpf_.progs.on_counter) attach_counter(index, cpu, buffer);
  kernel::store_release(cpus()[static_cast<std::size_t>(cpu)].is_sampled, 1U);
}

void EventPrograms::stop(Nanos) {
  for (skl_cpu_events& cpu : cpus()) kernel::store_release(cpu.is_sampled, 0U);
}

void EventPrograms::tell_of_costly_probes() {
  for (std::size_t index = 0; index < settings_.events.size(); ++index) {
    const EventSpec& event = settings_.events[index];
    if (event.sites.offsets.empty()) continue;
    const double rate = static_cast<double>(std::ranges::max(occurred_by_cpu(index))) / to_seconds(time_run_);
    if (rate * to_seconds(kProbeTrap) <= settings_.share) continue;
    parts_.pipeline.tell(
        fmt::format("The probe of {} was hit {:.0f} times a second on one CPU. Each hit traps, sampled or not, which "
                    "may have cost more than --max-overhead. {}",
                    event.name, rate,
                    event.kind == EventSpec::Kind::heap ? "Raise --heap-interval."
                                                        : "Probe a function that is called less often."));
  }
}

void EventPrograms::stopped() {
  time_run_ += now() - std::exchange(running_since_, std::nullopt).value();
  tell_of_costly_probes();
  std::set<std::string> multiplexed;
  for (const Counter& counter : std::exchange(counters_, {}))
    if (const auto reading = kernel::read_event<CounterReading>(counter.fd);
        reading.running_ns < reading.enabled_ns / 100 * 99)
      multiplexed.insert(settings_.events[counter.index].name);
  attachments_.clear();
  for (const std::string& name : multiplexed)
    parts_.pipeline.tell(fmt::format(
        "{} had to share a hardware counter, and was counted for only part of the time. Record fewer at once.", name));
}

void EventPrograms::adjust(Nanos time) {
  const double affordable =
      settings_.share * static_cast<double>(time - std::exchange(last_adjusted_, time)) / kCounterInterrupt;
  for (Counter& counter : counters_) {
    const std::uint64_t count = std::max(counter.counted, kernel::read_event<CounterReading>(counter.fd).count);
    const std::uint64_t unit = settings_.events[counter.index].period;
    const std::uint64_t periods = (count - std::exchange(counter.counted, count)) / unit;
    std::uint64_t period = unit * skl_divisor(static_cast<double>(periods), std::max(affordable, 1.0));
    // A software counter that returns to a period of 1 goes on reporting its former period with each overflow.
    if (counter.period > 1) period = std::max<std::uint64_t>(period, 2);
    // It shortens only with room to spare, or it would change at every adjustment.
    if (period <= counter.period && 2 * period > counter.period) continue;
    check(ioctl(counter.fd, PERF_EVENT_IOC_PERIOD, &period), "change the period of a counter");
    counter.period = period;
  }
}

void EventPrograms::set_backlog(std::uint32_t doublings) {
  for (skl_cpu_events& cpu : cpus())
    if (cpu.backlog_doublings != doublings) kernel::store_release(cpu.backlog_doublings, doublings);
}

skl_event_counters EventPrograms::totals(std::size_t index) const {
  skl_event_counters totals{};
  for (const skl_cpu_events& cpu : cpus()) {
    totals.ring_full += kernel::load_acquire(cpu.counters[index].ring_full);
    totals.no_state += kernel::load_acquire(cpu.counters[index].no_state);
    totals.taken += kernel::load_acquire(cpu.counters[index].taken);
  }
  return totals;
}

std::vector<std::uint64_t> EventPrograms::occurred_by_cpu(std::size_t index) const {
  const bool is_syscalls = settings_.events[index].kind == EventSpec::Kind::syscalls;
  std::vector<std::uint64_t> counts;
  for (const skl_cpu_events& cpu : cpus()) {
    const std::span<const skl_event_tally> tallies(cpu.tallies);
    std::uint64_t& count = counts.emplace_back();
    for (const skl_event_tally& tally : is_syscalls ? tallies.subspan(SKL_MAX_EVENTS) : tallies.subspan(index, 1))
      count += kernel::load_acquire(tally.occurred);
  }
  return counts;
}

std::uint64_t EventPrograms::releases_lost() const {
  std::uint64_t lost = 0;
  for (const skl_cpu_events& cpu : cpus()) lost += kernel::load_acquire(cpu.releases_lost);
  return lost;
}

std::map<std::uint32_t, std::uint64_t> EventPrograms::skipped() const {
  std::map<std::uint32_t, std::uint64_t> skipped;
  for (const EventSpec::Kind kind : {EventSpec::Kind::tracepoint, EventSpec::Kind::syscalls}) {
    const auto first = std::ranges::find(settings_.events, kind, &EventSpec::kind);
    bpf_prog_info info{};
    __u32 size = sizeof info;
    if (first == settings_.events.end() ||
        bpf_obj_get_info_by_fd(bpf_program__fd(program_for(bpf_, kind)), &info, &size) != 0)
      continue;
    const bool is_shared = std::ranges::count(settings_.events, kind, &EventSpec::kind) > 1;
    skipped[is_shared ? 0 : static_cast<std::uint32_t>(first - settings_.events.begin() + 1)] += info.recursion_misses;
  }
  return skipped;
}

}  // namespace skewless::capture
